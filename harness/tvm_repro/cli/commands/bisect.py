"""`tvm-repro bisect` and `tvm-repro probe`."""

from dataclasses import replace
from pathlib import Path

import click

from tvm_repro.cli.options import DURATION, json_option, test_options, with_settings
from tvm_repro.errors import UsageError
from tvm_repro.settings import Settings


@click.command()
@with_settings
@click.argument("targets", nargs=-1, metavar="(ISSUE | ISSUE/CASE | SCRIPT | FOLDER | [REV:]TEST)...")
@test_options
@click.option("--old", metavar="SPEC", help="The older end. Default: the oldest release.")
@click.option("--new", metavar="SPEC", help="The newer end. Default: the newest release, or main.")
@click.option("--exact", is_flag=True, help="Go on until the commit and its parent have both run.")
@click.option("--no-build", is_flag=True, help="Compile nothing.")
@click.option("--budget", type=DURATION, help="Stop after this long with the best range so far.")
@click.option(
    "--confidence",
    type=click.FloatRange(0.5, 1, max_open=True),
    default=0.99,
    help="For a flaky case. Default: 0.99.",
)
@json_option
def bisect(
    settings: Settings,
    targets: tuple[str, ...],
    keyword: str | None,
    junit: Path | None,
    old: str | None,
    new: str | None,
    exact: bool,
    no_build: bool,
    budget: float | None,
    confidence: float,
    as_json: bool,
) -> int:
    """Name the commit that broke or fixed a repro, or a test of TVM's.

    Several cases share one search. An interrupted search resumes where it stopped.
    """
    from tvm_repro.bisect import driver
    from tvm_repro.bisect.question import Options, questions_for
    from tvm_repro.cli.display import Display
    from tvm_repro.cli.output import show
    from tvm_repro.environments.specs import parse_spec
    from tvm_repro.reports.model import Report
    from tvm_repro.runs.matrix import exit_status
    from tvm_repro.runs.selection import choose_cases
    from tvm_repro.runs.workbench import open_workbench

    if exact and no_build:
        raise UsageError("--exact and --no-build exclude each other")
    if not (targets or junit):
        raise UsageError("name a repro, a script or a test to bisect, or give --junit")
    with open_workbench(settings, Display()) as bench:
        # Wheels list a test's parameters, so that no build is spent on that.
        cases = choose_cases(bench, targets, [parse_spec("releases")], keyword, junit)
        questions = questions_for(cases, old, new)
        found = driver.bisect(bench, questions, Options(budget, exact, not no_build, confidence))
        show(report := Report(bisections=tuple(found)), settings, as_json)
    return exit_status(report)


@click.command()
@with_settings
@click.argument("target", metavar="ISSUE/CASE | SCRIPT | [REV:]TEST")
@click.option("--tvm", metavar="SPEC", help="Default: the commit that git has checked out.")
@click.option("--fixed", is_flag=True, help="Look for a fix: the bug is old, and passing is new.")
@click.option("--signature", metavar="TEXT", help="Skip a failure whose signature lacks this text.")
def probe(settings: Settings, target: str, tvm: str | None, fixed: bool, signature: str | None) -> int:
    """Test one commit for `git bisect run`: exit 0 old, 1 new, 125 unknown, 128 stop."""
    from tvm_repro.bisect.git_bisect import commit_under_test, status_of
    from tvm_repro.cli.display import Display
    from tvm_repro.environments.specs import parse_spec
    from tvm_repro.reports import terminal
    from tvm_repro.reports.model import Report
    from tvm_repro.runs.jobs import Job
    from tvm_repro.runs.matrix import record
    from tvm_repro.runs.selection import choose_cases
    from tvm_repro.runs.workbench import open_workbench

    if not tvm:
        settings = replace(settings, repo=settings.repo or ".")
        tvm = f"git:{commit_under_test(Path(settings.repo or '.'))}"
    if settings.out == Settings.out:
        # It runs inside the user's clone, which must stay as it is.
        settings = replace(settings, out=settings.cache / "probe")
    spec = parse_spec(tvm)
    with open_workbench(settings, Display(), [spec]) as bench:
        case, *more = choose_cases(bench, [target])
        if more:
            raise UsageError(f"{target} has several cases, and a probe runs one, such as {case}")
        cell = record(bench, bench.runner.one(Job(case, bench.single(spec))))
    click.echo(terminal.render(Report(cells=(cell,))))
    return status_of(cell, fixed, signature)
