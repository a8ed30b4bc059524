"""`tvm-repro run` and `tvm-repro merge`."""

import re
from pathlib import Path

import click

from tvm_repro.cli.options import json_option, test_options, tvm_option, with_settings
from tvm_repro.settings import Settings
from tvm_repro.verdicts.verdict import Verdict

_expect_option = click.option(
    "--expect", type=click.Choice([str(each) for each in Verdict]), help="Exit 1 on any other verdict."
)


def _shard(context: click.Context, param: click.Parameter, value: str | None) -> tuple[int, int] | None:
    if value is None:
        return None
    found = re.fullmatch(r"([0-9]{1,4})/([0-9]{1,4})", value)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise click.BadParameter(f"{value!r} is not I/N with I from 1 to N, such as 2/4")
    return int(found[1]), int(found[2])


@click.command()
@with_settings
@click.argument("targets", nargs=-1, metavar="[ISSUE | ISSUE/CASE | SCRIPT | FOLDER | [REV:]FILE[::TEST]]...")
@test_options
@tvm_option
@click.option("--patch", "patches", multiple=True, metavar="SERIES", help="Add a patched column beside each.")
@click.option("--repeat", type=click.IntRange(1, 10_000), default=1, metavar="N", help="Find flaky cases.")
@click.option("--shard", metavar="I/N", callback=_shard, help="Run only the I-th of N parts, for `merge`.")
@_expect_option
@json_option
def run(
    settings: Settings,
    targets: tuple[str, ...],
    keyword: str | None,
    junit: Path | None,
    tvms: tuple[str, ...],
    patches: tuple[str, ...],
    repeat: int,
    shard: tuple[int, int] | None,
    expect: str | None,
    as_json: bool,
) -> int:
    """Run repros or pytest tests on TVMs and write the matrix.

    With no target, runs the whole corpus. With no --tvm, uses the releases.
    """
    from tvm_repro.cli.display import Display
    from tvm_repro.cli.output import show
    from tvm_repro.passes.matrix import staged_matrix
    from tvm_repro.reports.model import Shard
    from tvm_repro.repros.corpus import find_cases
    from tvm_repro.runs.matrix import columns_for, exit_status
    from tvm_repro.runs.selection import choose_cases
    from tvm_repro.runs.workbench import open_workbench

    # A mistyped name should not wait for a sandbox, whose first start may build an image.
    if names := [target for target in targets if ":" not in target and not Path(target).exists()]:
        find_cases(names)
    specs = columns_for(tvms, patches)
    with open_workbench(settings, Display(), specs) as bench:
        cases = choose_cases(bench, targets, specs, keyword, junit)
        report = staged_matrix(bench, cases, specs, repeat, Shard(*shard) if shard else None)
        if not (tvms or patches or shard) and any(case.metadata.imported for case in cases):
            from tvm_repro.triage.wheels import with_older_failures

            report = with_older_failures(bench, cases, report)
        show(report, settings, as_json)
    return exit_status(report, Verdict(expect) if expect else None, patched_only=bool(patches))


@click.command()
@with_settings
@click.argument("shards", nargs=-1, required=True, type=click.Path(path_type=Path), metavar="FOLDER...")
@_expect_option
@json_option
def merge(settings: Settings, shards: tuple[Path, ...], expect: str | None, as_json: bool) -> int:
    """Join the output folders of `run --shard` into one matrix."""
    from tvm_repro.cli.output import show
    from tvm_repro.runs.matrix import exit_status
    from tvm_repro.runs.shards import merged

    show(report := merged(shards, settings.out), settings, as_json)
    patched = any(cell.patches for cell in report.cells)
    return exit_status(report, Verdict(expect) if expect else None, patched_only=patched)
