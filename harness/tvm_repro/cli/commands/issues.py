"""`tvm-repro import` and `tvm-repro publish`."""

import os
from pathlib import Path

import click

from tvm_repro.cli.options import FOLDER, tvm_option, with_settings
from tvm_repro.errors import UsageError
from tvm_repro.settings import Settings

github_option = click.option(
    "--github",
    metavar="OWNER/NAME",
    envvar="TVM_REPRO_GITHUB",
    help="The repository of the issues. Default: $GITHUB_REPOSITORY, or apache/tvm.",
)
author_option = click.option(
    "--author", metavar="LOGIN", envvar="TVM_REPRO_AUTHOR", help="Whose token it is. Needed for an app's."
)


@click.command("import")
@with_settings
@click.argument("source", metavar="ISSUE | URL | FILE")
@click.option("--to", type=FOLDER, help="The repro's folder. Default: repros/ISSUE.")
@github_option
def import_issue(settings: Settings, source: str, to: Path | None, github: str | None) -> None:
    """Make a repro from a GitHub issue. Runs nothing."""
    from tvm_repro.cli.display import Display
    from tvm_repro.github.attachments import download
    from tvm_repro.github.issues import read_issue
    from tvm_repro.github.server import server_from
    from tvm_repro.reports.text import printable
    from tvm_repro.repros.extraction import drafts, folder

    server = server_from(os.environ, github)
    issue = read_issue(source, server, Display())
    extraction = drafts.extract(issue.title, issue.body, issue.origin, lambda url: download(url, server))
    to = to or Path("repros", issue.name)
    folder.write(extraction, to)
    click.echo(printable(folder.describe(extraction, to)))


@click.command()
@with_settings
@click.argument("issue", required=False)
@click.option("--post", is_flag=True, help="Post or edit the comment. Without this it is only printed.")
@click.option(
    "--from",
    "reports",
    multiple=True,
    type=click.Path(exists=True, path_type=Path),
    metavar="MATRIX.JSON",
    help="Use this report, and run nothing. With no ISSUE: each issue that `watch` saw change.",
)
@click.option("--repro", metavar="TARGET", help="The repro, if it is not named after the issue.")
@tvm_option
@click.option("--patch", "patches", multiple=True, metavar="SERIES", help="Add a patched column beside each.")
@github_option
@author_option
def publish(
    settings: Settings,
    issue: str | None,
    post: bool,
    reports: tuple[Path, ...],
    repro: str | None,
    tvms: tuple[str, ...],
    patches: tuple[str, ...],
    github: str | None,
    author: str | None,
) -> int:
    """Keep the matrix as one comment on an issue."""
    from tvm_repro.cli.display import Display
    from tvm_repro.github import saved
    from tvm_repro.github.publisher import Publisher, about
    from tvm_repro.github.server import server_from

    server, display = server_from(os.environ, github), Display()
    publisher = Publisher(server, settings, display, post, author)
    failed: set[str] = set()
    if reports and (tvms or patches):
        raise UsageError("--from runs nothing, so it takes no --tvm or --patch")
    if issue:
        reference = publisher.issue(issue)
        repro = repro or str(reference.number)
        if reports:
            report = about(saved.load(reports, server.web), repro)
        else:
            from tvm_repro.repros.corpus import find_cases
            from tvm_repro.runs.matrix import columns_for
            from tvm_repro.watch.survey import known_about

            cases = find_cases([repro])
            publisher.check_origin(cases, reference)
            report = known_about(settings, display, cases, columns_for(tvms, patches))
        bodies = [publisher.publish(report, reference)]
    elif reports:
        bodies, failed = publisher.publish_shifts(saved.load(reports, server.web))
        if not bodies and not failed:
            display.say("No issue's repro changed in that report. Name an ISSUE to publish it anyway.")
    else:
        raise UsageError("name an issue, as in `tvm-repro publish 20260`")
    if not post:
        click.echo("\n".join(bodies), nl=False)
    return 3 if failed else 0
