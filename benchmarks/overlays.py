"""The cost of an overlay on a real wheel. Its units are our own, and read tvm-ffi's headers as TVM's do."""

from collections.abc import Iterator
from dataclasses import replace

from benchmarks.figures import Figure, Run, timed
from tests.overlays.units import GLOBAL, ON_THE_WHEEL, changed, release_with
from tvm_repro.repros.case import File, make_case
from tvm_repro.runs.jobs import Job
from tvm_repro.runs.workbench import open_workbench
from tvm_repro.verdicts.verdict import Verdict

_HEADERS = "#include <tvm/ffi/container/map.h>\n#include <tvm/ffi/reflection/registry.h>\n"
_FILES = {path: _HEADERS + text if path.endswith(".cc") else text for path, text in ON_THE_WHEEL.items()}


def measure(run: Run) -> Iterator[Figure]:
    first, second = _answer_seconds(run, [23, 24])
    yield Figure("A further C++ patch by overlay", second, first, "the first on that wheel", "CPU s")


def overlay_seconds(run: Run) -> float:
    """The CPU time of a first answer: the overlay, its control, and the runs on both and on the wheel."""
    return _answer_seconds(run, [23])[0]


def _answer_seconds(run: Run, values: list[int]) -> list[float]:
    with open_workbench(run.settings) as bench:
        clone = release_with(run.folder / "overlaid", bench, _FILES).save()
    seconds = []
    for value in values:
        source = f"import tvm\nassert tvm.get_global_func({GLOBAL!r})() == {value}\n"
        case = make_case("case", File.of("case.py", source.encode()))
        spec = changed(_FILES, "src/own/version.cc", "22", str(value))
        with timed() as spent, open_workbench(replace(run.settings, repo=str(clone))) as bench:
            outcome = bench.runner.one(Job(case, spec))
        assert outcome.verdict is Verdict.PASS and outcome.recipe and outcome.recipe.native == "overlay", (
            outcome
        )
        seconds.append(spent.cpu)
    return seconds
