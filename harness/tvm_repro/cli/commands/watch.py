"""`tvm-repro watch`."""

import os
from pathlib import Path

import click

from tvm_repro.cli.commands.issues import author_option, github_option
from tvm_repro.cli.options import DURATION, json_option, test_options, tvm_option, with_settings
from tvm_repro.settings import Settings


@click.command()
@with_settings
@click.argument("targets", nargs=-1, metavar="[ISSUE | ISSUE/CASE | SCRIPT | FOLDER | TEST]...")
@tvm_option
@test_options
@click.option(
    "--baseline",
    "path",
    type=click.Path(dir_okay=False, path_type=Path),
    default="baseline.json",
    envvar="TVM_REPRO_BASELINE",
    help="Compared with, and then brought up to date. Default: baseline.json.",
)
@click.option("--no-build", is_flag=True, help="Bisect without compiling.")
@click.option("--budget", type=DURATION, help="For the bisect, such as 30m.")
@click.option("--post", is_flag=True, help="Publish on the issue of each repro that changed.")
@github_option
@author_option
@json_option
def watch(
    settings: Settings,
    targets: tuple[str, ...],
    tvms: tuple[str, ...],
    keyword: str | None,
    junit: Path | None,
    path: Path,
    no_build: bool,
    budget: float | None,
    post: bool,
    github: str | None,
    author: str | None,
    as_json: bool,
) -> int:
    """Compare the corpus with its baseline, and bisect what changed.

    With no --tvm, watches the newest release and main. Exits 1 on a new failure.
    """
    from tvm_repro.bisect.question import Options
    from tvm_repro.cli.display import Display
    from tvm_repro.cli.output import show
    from tvm_repro.github.publisher import Publisher
    from tvm_repro.github.server import server_from
    from tvm_repro.runs.matrix import columns_for
    from tvm_repro.runs.selection import choose_cases
    from tvm_repro.runs.workbench import open_workbench
    from tvm_repro.watch import baseline
    from tvm_repro.watch.survey import TRACKS, settled, survey

    display, specs = Display(), columns_for(tvms or TRACKS)
    before = baseline.load(path)
    publisher = Publisher(server_from(os.environ, github), settings, display, post, author) if post else None
    with open_workbench(settings, display, specs) as bench:
        cases = choose_cases(bench, targets, specs, keyword, junit)
        found = survey(bench, cases, specs, before, Options(budget=budget, build=not no_build))
        show(found.report, settings, as_json)
    unpublished = publisher.publish_shifts(found.report, cases)[1] if publisher else set()
    if (after := settled(found, before, unpublished)) != before:
        baseline.save(path, after)
        display.say(f"{'Updated' if before else 'Started'} {path}")
    if before and not found.report.shifts:
        display.say("Nothing changed since the baseline.")
    return found.status or (3 if unpublished else 0)
