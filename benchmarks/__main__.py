"""Runs the benchmarks and prints their table."""

import importlib
import os
import tempfile
from pathlib import Path

import click

from benchmarks.figures import Figure, Run, Score
from tests.support import layers_folder, private_cache, warm
from tvm_repro.settings import Settings

AREAS = ("start", "matrix", "scale", "builds", "overlays", "bisection", "triage", "diagnosis", "reports")
ON_A_CLONE = ("history", "review", "shims")


@click.command()
@click.argument("areas", nargs=-1, type=click.Choice(AREAS + ON_A_CLONE))
@click.option("--quick", is_flag=True, help="Use only the smallest inputs.")
@click.option("--repo", type=click.Path(exists=True, resolve_path=True), help="A TVM clone.")
def main(areas: tuple[str, ...], quick: bool, repo: str | None) -> None:
    if not repo and (needing := set(areas) & set(ON_A_CLONE)):
        raise click.UsageError(f"{min(needing)} needs a TVM clone: give --repo")
    layers = warm(layers_folder())
    base_image = os.environ.get("TVM_REPRO_BASE_IMAGE", Settings.base_image)
    click.echo("| what | tvm-repro | baseline | against | baseline / ours | goal |\n" + "|---" * 6 + "|")
    for area in areas or (AREAS + ON_A_CLONE if repo else AREAS):
        # Beside the layers, so that they can be hard-linked.
        with tempfile.TemporaryDirectory(dir=layers.parent, prefix="tvm-repro-bench-") as name:
            folder = Path(name)
            (folder / "work").mkdir()
            cache = private_cache(folder / "cache", layers)
            settings = Settings(cache, out=folder / "out", sandbox="none", base_image=base_image)
            module = importlib.import_module(f"benchmarks.{area}")
            for figure in module.measure(Run(folder / "work", settings, quick, repo)):
                click.echo(row(figure) if isinstance(figure, Figure) else score_row(figure))


def row(figure: Figure) -> str:
    ratio = figure.baseline / figure.ours if figure.ours else float("inf")
    goal = f"{number(figure.goal)}x, {'met' if ratio >= figure.goal else 'missed'}" if figure.goal else ""
    amounts = (f"{number(amount)} {figure.unit}" for amount in (figure.ours, figure.baseline))
    shown = f"{number(ratio)}x" if figure.ours else "-"
    return f"| {' | '.join([figure.what, *amounts, figure.against, shown, goal])} |"


def score_row(score: Score) -> str:
    goal = ""
    if score.at_least is not None:
        goal = f"at least {number(score.at_least)}, {'met' if score.value >= score.at_least else 'missed'}"
    if score.at_most is not None:
        goal = f"at most {number(score.at_most)}, {'met' if score.value <= score.at_most else 'missed'}"
    return f"| {score.what} | {number(score.value)} {score.unit} | | | | {goal} |"


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


if __name__ == "__main__":
    main()
