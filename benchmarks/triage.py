"""A triage of 20 reports on installed wheels: the 16 samples, and four repros of the corpus as reports."""

from collections.abc import Iterator

from benchmarks.figures import Run, Score, timed
from tests.standins.github import serving
from tests.support import ROOT, Cli
from tests.triage.backlog import report, saved_reports

CORPUS = {
    "17348/else_branch_storage": "Segmentation fault",
    "19543/sign_nan": "AssertionError: \nArrays are not equal",
    "19937/masked_select": "InternalError: CodeGenVM cannot handle this intrinsic now",
    "19772/layer_norm_no_bias": "InternalError: requires the input gamma, beta, etc., to have size",
}


def measure(run: Run) -> Iterator[Score]:
    with serving() as github:
        cli = Cli(run.settings, run.folder)
        cli.env |= github.env
        reports = saved_reports(run.folder, github)
        for name, output in CORPUS.items():
            path = reports[name] = run.folder / f"{name.partition('/')[0]}.md"
            path.write_text(report((ROOT / f"repros/{name}.py").read_text(), output))
        quick = [path for name, path in reports.items() if name != "hang"]
        cli("triage", *quick, "--no-build")  # Installs the wheels and packages.
        chosen = quick if run.quick else list(reports.values())
        with timed() as first:
            cli.report("triage", *chosen, "--no-build", "--fresh")
        yield Score(f"Triage {len(chosen)} reports with --no-build", first.wall, "s", at_most=300)
        with timed() as again:
            cli.report("triage", *chosen, "--no-build")
        yield Score(f"Triage the same {len(chosen)} reports again", again.wall, "s")
