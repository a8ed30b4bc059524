"""`tvm-repro triage`."""

import os
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import click

from tvm_repro.cli.commands.issues import author_option, github_option
from tvm_repro.cli.options import DURATION, json_option, with_settings
from tvm_repro.errors import UsageError
from tvm_repro.settings import Settings


def _moment(context: click.Context, param: click.Parameter, value: str | None) -> datetime | None:
    if value is None:
        return None
    if days := re.fullmatch(r"([0-9]{1,4})d", value):
        return datetime.now(UTC) - timedelta(days=int(days[1]))
    try:
        moment = datetime.fromisoformat(value)
    except ValueError:
        raise click.BadParameter(f"{value!r} is not a date such as 2026-08-01, or days such as 7d") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


@click.command()
@with_settings
@click.argument("sources", nargs=-1, metavar="[ISSUE | URL | FILE]...")
@click.option(
    "--label", "labels", multiple=True, metavar="LABEL", help="Take the open issues that have this label."
)
@click.option(
    "--since", metavar="DATE", callback=_moment, help="Take the open issues updated since 2026-08-01, or 7d."
)
@click.option("--budget", type=DURATION, default="30m", help="For all the issues together. Default: 30m.")
@click.option("--no-build", is_flag=True, help="Compile nothing.")
@click.option("--post", is_flag=True, help="Post or edit a comment on each issue.")
@click.option(
    "--from",
    "saved",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="FOLDER",
    help="Use the answers in the --out of an earlier triage, and run nothing.",
)
@github_option
@author_option
@json_option
def triage(
    settings: Settings,
    sources: tuple[str, ...],
    labels: tuple[str, ...],
    since: datetime | None,
    budget: float,
    no_build: bool,
    post: bool,
    saved: Path | None,
    github: str | None,
    author: str | None,
    as_json: bool,
) -> int:
    """Answer bug reports: live, fixed, a duplicate, not reproduced, or in need of information.

    With --repo it also names the commit. Run it again to go on where it stopped.
    """
    from tvm_repro.cli.display import Display
    from tvm_repro.github.issues import open_issues
    from tvm_repro.github.publisher import Publisher
    from tvm_repro.github.server import server_from
    from tvm_repro.reports import files
    from tvm_repro.reports.text import printable
    from tvm_repro.runs.workbench import open_workbench
    from tvm_repro.triage import driver, intake, output
    from tvm_repro.triage.budget import Budget
    from tvm_repro.triage.model import Status

    if not (sources or labels or since):
        raise UsageError(
            "name issues or saved reports, as in `tvm-repro triage 20260`, or give --label or --since"
        )
    if saved and (labels or since):
        raise UsageError("--from reads no list of issues, so it takes no --label or --since")
    server, display, time = server_from(os.environ, github), Display(), Budget(budget)
    publisher = Publisher(server, settings, display, post, author)
    if saved:
        answers, report = output.load(saved, list(map(publisher.issue, sources)), server)
    else:
        reports = list(intake.read_all(sources, server, display, listed=bool(labels or since)))
        if labels or since:
            reports += open_issues(server, display, labels, since)
        with open_workbench(settings, display) as bench:
            answers, report = driver.triage(bench, server, reports, time, build=not no_build)
    click.echo(output.render(answers), err=as_json)
    if not saved:
        files.write(settings.out / output.FILE, output.as_json(answers))
        written = [settings.out / output.FILE, *files.write_report(report, settings.out)]
        display.say(printable(f"\nWrote {', '.join(map(str, written))}"))
        if not settings.repo and any(answer.release for answer in answers):
            display.say("To name the commits as well, add --repo with a clone of TVM.")
    if as_json:
        click.echo(output.as_json(answers), nl=False)
    posted = output.post(answers, report, publisher, display) if post else True
    return 0 if posted and all(answer.status is not Status.UNANSWERED for answer in answers) else 3
