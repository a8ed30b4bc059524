"""Commands that prepare an environment without making a matrix."""

from dataclasses import replace
from typing import TYPE_CHECKING

import click

from tvm_repro.cli.options import tvm_option, with_settings
from tvm_repro.errors import UsageError
from tvm_repro.settings import Settings

if TYPE_CHECKING:
    from tvm_repro.repros.case import Case
    from tvm_repro.runs.workbench import Workbench


@click.command()
@with_settings
@click.argument("specs", nargs=-1, required=True, metavar="SPEC...")
@click.option("--estimate", is_flag=True, help="Only say what it would cost.")
def build(settings: Settings, specs: tuple[str, ...], estimate: bool) -> int:
    """Install or build TVMs, and check their health."""
    from tvm_repro.cli.display import Display
    from tvm_repro.environments.specs import parse_spec
    from tvm_repro.reports.text import printable
    from tvm_repro.runs.handover import bare_case
    from tvm_repro.runs.jobs import Job
    from tvm_repro.runs.workbench import open_workbench

    parsed = [parse_spec(spec) for spec in specs]
    status = 0
    with open_workbench(replace(settings, fresh=True), Display(), parsed) as bench:
        for spec in bench.expand(parsed):
            if estimate:
                built = bench.runner.recipe(spec).toolchain and bench.environments.checkouts.cost(spec)
                line = f"{built.units} units, about {built.seconds:.0f} s" if built else "no build"
            elif (outcome := bench.runner.one(Job(bare_case(), spec))).verdict.answers and outcome.recipe:
                where = (
                    ""
                    if outcome.recipe.native == "env"
                    else f" in {bench.environments.prepare(outcome.recipe)}"
                )
                line = f"ready ({outcome.recipe.native}){where}"
            else:
                line, status = f"{outcome.verdict}: {outcome.detail or outcome.reason}", 3
            click.echo(printable(f"{spec}: {line}"))
    return status


@click.command()
@with_settings
@click.argument("spec")
@click.argument("repro", required=False)
def shell(settings: Settings, spec: str, repro: str | None) -> int:
    """Open a shell in the environment that a repro runs in."""
    from tvm_repro.cli.display import Display
    from tvm_repro.environments.specs import parse_spec
    from tvm_repro.runs.handover import open_shell
    from tvm_repro.runs.selection import choose_cases
    from tvm_repro.runs.workbench import open_workbench

    parsed = parse_spec(spec)
    with open_workbench(settings, Display(), [parsed]) as bench:
        return open_shell(bench, bench.single(parsed), choose_cases(bench, [repro]) if repro else [])


@click.command()
@with_settings
@click.argument("spec")
@click.argument("repro")
@click.option("--tag", help="Another name for the image.")
def export(settings: Settings, spec: str, repro: str, tag: str | None) -> None:
    """Make an image that runs a repro with a bare `docker run`, and print its name."""
    from tvm_repro.cli.display import Display
    from tvm_repro.environments.specs import parse_spec
    from tvm_repro.runs.handover import export_image
    from tvm_repro.runs.workbench import open_workbench

    parsed = parse_spec(spec)
    with open_workbench(replace(settings, sandbox="docker"), Display(), [parsed]) as bench:
        click.echo(export_image(bench, bench.single(parsed), _first_case(bench, repro), tag))


@click.command()
@with_settings
@tvm_option
def images(settings: Settings, tvms: tuple[str, ...]) -> None:
    """Prepare Docker: the base and toolchain images, and the TVMs that they run."""
    from tvm_repro.cli.display import Display
    from tvm_repro.runs.matrix import columns_for
    from tvm_repro.runs.workbench import open_workbench
    from tvm_repro.sandbox.containers import Docker

    with open_workbench(replace(settings, sandbox="docker"), Display()) as bench:
        assert isinstance(bench.sandbox, Docker)
        for kind, toolchain in (("base", False), ("toolchain", True)):
            click.echo(f"{kind}: {bench.sandbox.images.system(toolchain)}")
        for spec in bench.expand(columns_for(tvms)):
            bench.environments.prepare(bench.runner.recipe(spec))


def _first_case(bench: "Workbench", target: str) -> "Case":
    """Of a repro with several cases, the first that is not a control."""
    from tvm_repro.runs.selection import choose_cases

    cases = choose_cases(bench, [target])
    if len({case.repro for case in cases}) > 1:
        raise UsageError(f"{target} holds several repros; name one")
    return cases[0]
