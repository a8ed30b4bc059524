"""`tvm-repro passes` and `tvm-repro reduce`."""

import click

from tvm_repro.cli.options import DURATION, json_option, tvm_option, with_settings
from tvm_repro.settings import Settings


@click.command()
@with_settings
@click.argument("target", metavar="ISSUE | ISSUE/CASE | SCRIPT | TEST")
@tvm_option
@click.option("--budget", type=DURATION, default="5m", help="Start no more skips after this. Default: 5m.")
@json_option
def passes(settings: Settings, target: str, tvms: tuple[str, ...], budget: float, as_json: bool) -> int:
    """Name the compiler pass that a failure lies in, or depends on.

    With --tvm twice, finds the first pass after which the two TVMs' IR differs. With none, uses latest.
    """
    from tvm_repro.cli.display import Display
    from tvm_repro.environments.specs import parse_spec
    from tvm_repro.passes.diagnose import explain
    from tvm_repro.passes.output import write_json
    from tvm_repro.passes.terminal import render
    from tvm_repro.runs.selection import choose_cases
    from tvm_repro.runs.workbench import open_workbench

    specs = [parse_spec(text) for text in tvms or ["latest"]]
    with open_workbench(settings, Display(), specs) as bench:
        report = explain(bench, choose_cases(bench, [target]), specs, budget)
    _show(render(report), write_json(settings.out / "passes.json", report), as_json)
    return report.status


@click.command()
@with_settings
@click.argument("target", metavar="ISSUE/CASE | SCRIPT | TEST")
@click.option("--tvm", default="latest", metavar="SPEC", help="A TVM on which it fails. Default: latest.")
@click.option("--passes-on", metavar="SPEC", help="A TVM on which it must still pass. Default: a release.")
@click.option("--budget", type=DURATION, default="10m", help="Stop shrinking after this. Default: 10m.")
@json_option
def reduce(
    settings: Settings, target: str, tvm: str, passes_on: str | None, budget: float, as_json: bool
) -> int:
    """Shrink a script, and the module that its failing pass gets, while it fails in the same way.

    The result goes under --out. The script itself is never changed.
    """
    from tvm_repro.cli.display import Display
    from tvm_repro.environments.specs import parse_spec
    from tvm_repro.passes.output import write_json
    from tvm_repro.reduce.driver import reduce_case
    from tvm_repro.reduce.report import render
    from tvm_repro.runs.selection import choose_cases
    from tvm_repro.runs.workbench import open_workbench

    specs = [parse_spec(text) for text in filter(None, [tvm, passes_on])]
    with open_workbench(settings, Display(), specs) as bench:
        report = reduce_case(bench, choose_cases(bench, [target]), specs, budget)
    _show(render(report), write_json(settings.out / "reduce.json", report), as_json)
    return report.status


def _show(text: str, json: bytes, as_json: bool) -> None:
    click.echo(text, err=as_json)
    if as_json:
        click.echo(json, nl=False)
