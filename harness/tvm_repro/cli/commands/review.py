"""`tvm-repro review` and `tvm-repro backports`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

from tvm_repro.cli.commands.issues import author_option, github_option
from tvm_repro.cli.options import DURATION, json_option, with_settings
from tvm_repro.errors import UsageError
from tvm_repro.settings import Settings

if TYPE_CHECKING:
    from tvm_repro.reports.model import Cell
    from tvm_repro.review.model import Review

_no_build_option = click.option("--no-build", is_flag=True, help="Compile nothing.")


@click.command()
@with_settings
@click.argument("change", metavar="(pr:N | git:REV | git:OLD..NEW | PATCH | worktree)")
@click.option("--budget", type=DURATION, default="60s", help="For the existing tests. Default: 60s.")
@_no_build_option
@click.option("--exact", is_flag=True, help="Build the change's own base instead of using a wheel.")
@click.option("--issue", "issues", type=int, multiple=True, metavar="N", help="Run this issue's repro too.")
@click.option(
    "--event",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Read the pull request's description from this workflow event, and not from GitHub.",
)
@click.option("--post", is_flag=True, help="Keep the answer as one comment on the pull request.")
@click.option(
    "--from",
    "saved",
    type=click.Path(exists=True, path_type=Path),
    metavar="REVIEW.JSON",
    help="Use this review, and run nothing.",
)
@github_option
@author_option
@json_option
def review(
    settings: Settings,
    change: str,
    budget: float,
    no_build: bool,
    exact: bool,
    issues: tuple[int, ...],
    event: Path | None,
    post: bool,
    saved: Path | None,
    github: str | None,
    author: str | None,
    as_json: bool,
) -> int:
    """Check that a change fixes what it says, and find what else it breaks.

    Exits 1 if it breaks something.
    """
    from tvm_repro.cli.display import Display
    from tvm_repro.environments.specs import WORKTREE, parse_spec
    from tvm_repro.github.publisher import Publisher
    from tvm_repro.github.server import server_from
    from tvm_repro.review import driver, pull_requests
    from tvm_repro.runs.workbench import open_workbench

    number = pull_requests.pull_number(change)
    if post and not number:
        raise UsageError("--post needs a pull request, as in `tvm-repro review pr:20091 --post`")
    if exact and no_build:
        raise UsageError("--exact and --no-build exclude each other")
    server, display = server_from(os.environ, github), Display()
    publisher = Publisher(server, settings, display, post, author)

    def describe(number: int) -> str | None:
        return pull_requests.event_description(event) if event else pull_requests.description(server, number)

    if saved:
        found = pull_requests.read_review(saved)
        if found.change != change:
            raise UsageError(f"{saved} is not a review of {change}")
        if not post:
            click.echo(
                found.json() if as_json else pull_requests.comment_for(found, publisher.redact), nl=False
            )
    else:
        options = driver.Options(budget, not no_build, exact, issues)
        specs = [parse_spec(change)] if change == WORKTREE else []
        with open_workbench(settings, display, specs) as bench:
            found, cells = driver.review(bench, change, options, describe)
            _show(found, cells, settings, as_json)
    if post:
        publisher.keep(publisher.issue(str(number)), pull_requests.comment_for(found, publisher.redact))
    return 0 if saved else found.status


@click.command()
@with_settings
@click.argument("release")
@click.option("--budget", type=DURATION, help="After this long, only check whether the rest apply.")
@_no_build_option
@json_option
def backports(settings: Settings, release: str, budget: float | None, no_build: bool, as_json: bool) -> None:
    """Try each fix on main since a release's branch on that release."""
    from tvm_repro.cli.display import Display
    from tvm_repro.cli.output import show_texts
    from tvm_repro.environments.specs import Release, parse_spec
    from tvm_repro.review import backports as fixes
    from tvm_repro.review.model import to_json
    from tvm_repro.runs.workbench import open_workbench

    if not isinstance((spec := parse_spec(release)).base, Release) or spec.series:
        raise UsageError(f"{release} is not a release, such as 0.26.0")
    with open_workbench(settings, Display()) as bench:
        name = str(spec := bench.single(spec))
        rows = fixes.backports(bench, spec, budget, not no_build)
    data = to_json({"schema": 1, "release": name, "backports": rows})
    show_texts(
        settings.out, "backports", fixes.terminal(rows, name), fixes.markdown(rows, name), data, as_json
    )


def _show(found: "Review", cells: tuple["Cell", ...], settings: Settings, as_json: bool) -> None:
    from functools import partial

    from tvm_repro.cli.output import show_texts
    from tvm_repro.reports.files import write_report
    from tvm_repro.reports.model import Report
    from tvm_repro.reports.text import code_span
    from tvm_repro.review import render

    write_report(Report(cells=cells), settings.out, partial(render.sentence, found))
    markdown = f"{render.sentence(found, code_span)}\n\n{render.markdown(found)}"
    show_texts(settings.out, "review", render.terminal(found), markdown, found.json(), as_json)
