"""A cold `fast` build of a real TVM, beside TVM's default build, a one-file step and an overlay."""

import json
import random
import statistics
import subprocess
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from benchmarks.figures import Figure, Run, Score, timed
from benchmarks.overlays import overlay_seconds
from benchmarks.source_release import PROJECT, VERSION, tvm_repository
from tests.standins.driving import prepare, resolve
from tests.standins.repository import git
from tests.support import layers_folder
from tvm_repro.builds.profiles import profile_named
from tvm_repro.builds.toolchain import Toolchains
from tvm_repro.data import table
from tvm_repro.runs.workbench import Workbench, open_workbench

_LIBRARIES = ("lib/libtvm_compiler.so", "lib/libtvm_runtime.so")


def measure(run: Run) -> Iterator[Figure | Score]:
    repository = tvm_repository(run.folder / "tvm", layers_folder() / "downloads")
    first = repository.head
    # Drawn from the files that no option leaves out.
    sources = [path for path in repository.files if path.startswith("src/relax/transform/")]
    changed = random.Random(0).sample(sorted(path for path in sources if path.endswith(".cc")), 3)
    steps = [repository.append(path, "// changed\n") for path in changed]
    with open_workbench(replace(run.settings, repo=str(repository.save()))) as bench:
        packages = bench.environments.packages
        tools = packages.folder(packages.pin(table("build")["tools"]))
        cold = _build_seconds(bench, first)
        slowest = max(_build_seconds(bench, commit) for commit in steps)
        llvm = Toolchains(bench.sandbox, bench.cache).of(profile_named("release")).paths["llvm-config"]
    git(run.folder, "clone", repository.path, "default")
    size = 25 if run.quick else 100
    default, units = default_seconds(run.folder / "default", tools, llvm, size)
    against = f"TVM's default build without its Python binding, from a seeded {size} of its {units} units"
    yield Figure(f"Cold `fast` build of the TVM in {PROJECT} {VERSION}", cold, default, against, "CPU s", 12)
    yield Score(
        f"Build step that changes one `.cc` file, slowest of {len(steps)}", slowest, "CPU s", at_most=15
    )
    (run.folder / "overlay").mkdir()
    overlay = overlay_seconds(replace(run, folder=run.folder / "overlay"))
    yield Figure("Overlay on a wheel", overlay, cold, "that cold `fast` build", "CPU s", 4)


def default_seconds(checkout: Path, tools: Path, llvm: str, size: int) -> tuple[float, int]:
    """The CPU time of TVM's own settings with LLVM on, judged by a sample, and the number of units."""
    ninja, folder = tools / "bin/ninja", checkout / "build"
    options = ["-GNinja", f"-DCMAKE_MAKE_PROGRAM={ninja}", f"-DUSE_LLVM={llvm}", "-DUSE_CCACHE=OFF"]
    _output(tools / "cmake/data/bin/cmake", "-S", checkout, "-B", folder, *options)
    rows = json.loads(_output(ninja, "-C", folder, "-t", "compdb-targets", *_LIBRARIES))
    units = sorted((row for row in rows if row["output"].endswith(".o")), key=lambda row: row["output"])
    # One of these includes a header that libbacktrace's own build makes.
    drawn = random.Random(0).sample([row for row in units if "backtrace" not in row["output"]], size)
    seconds = []
    for unit in drawn:
        (folder / unit["output"]).parent.mkdir(parents=True, exist_ok=True)
        with timed() as spent:
            subprocess.run(unit["command"], shell=True, cwd=folder, check=True, capture_output=True)
        seconds.append(spent.cpu)
    return statistics.mean(seconds) * len(units), len(units)


def _build_seconds(bench: Workbench, commit: str) -> float:
    resolve(bench, f"git:{commit}")
    with timed() as spent:
        prepare(bench, f"git:{commit}")
    return spent.cpu


def _output(*command: str | Path) -> bytes:
    return subprocess.run(command, check=True, capture_output=True).stdout
