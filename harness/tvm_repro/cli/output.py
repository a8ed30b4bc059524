"""Shows a report and writes its files."""

import os
from functools import partial
from pathlib import Path

import click

from tvm_repro.reports import files, markdown, terminal
from tvm_repro.reports.model import Report
from tvm_repro.reports.text import printable
from tvm_repro.settings import Settings


def show(report: Report, settings: Settings, as_json: bool) -> None:
    click.echo(terminal.render(report), err=as_json)
    written = files.write_report(report, settings.out)
    click.echo(printable(f"\nWrote {', '.join(map(str, written))}"), err=True)
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        files.add_summary(Path(summary), partial(markdown.render, report))
    if as_json:
        click.echo(report.json(), nl=False)


def show_texts(out: Path, name: str, plain: str, marked_up: str, data: bytes, as_json: bool) -> None:
    """For an answer that is no matrix: shows `plain`, and writes NAME.md and NAME.json."""
    click.echo(plain, err=as_json)
    written = {out / f"{name}.md": marked_up.encode(), out / f"{name}.json": data}
    for path, content in written.items():
        files.write(path, content)
    click.echo(printable(f"\nWrote {', '.join(map(str, written))}"), err=True)
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        files.add_summary(Path(summary), lambda room: marked_up if len(marked_up.encode()) <= room else "")
    if as_json:
        click.echo(data, nl=False)
