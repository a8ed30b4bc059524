"""`tvm-repro bisect` beside real `git bisect run`, on generated histories.

Their units compile in a fraction of a second, so these figures show counts and overhead.
`history` has TVM's real commits.
"""

import compileall
import json
import os
import random
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from statistics import median

from benchmarks.figures import Figure, Run, timed
from tests.bisect.histories import SUBTRACTION, checking, cpp_history, python_history, swap
from tests.standins.repository import git
from tests.support import Cli, layers_folder, private_cache
from tvm_repro.data import table
from tvm_repro.environments.packages import layers_of
from tvm_repro.environments.specs import parse_spec
from tvm_repro.runs.workbench import open_workbench

_UNITS, _HEADERS = 40, 4
_BY_HAND = """\
git -c protocol.file.allow=always submodule update --quiet --init --recursive 3rdparty/tvm-ffi
cmake -B build -GNinja -DUSE_LLVM=ON -DCMAKE_CXX_COMPILER_LAUNCHER=ccache >/dev/null || exit 125
cmake --build build >/dev/null || exit 125
ln -sfn build/lib lib
ln -sfn "$PWD/build/lib" 3rdparty/tvm-ffi/python/tvm_ffi/lib
"""


def measure(run: Run) -> Iterator[Figure]:
    with open_workbench(run.settings) as bench:
        environments, packages = bench.environments, bench.environments.packages
        wheel = environments.prepare(environments.resolve(parse_spec("0.26.0")))
        usual = [packages.folder(pins) for pins in layers_of(packages.for_case([])) if pins]
        tools = packages.folder(packages.pin(table("build")["tools"]))
    yield from _python(run, wheel, usual)
    yield from _cpp(run, tools, usual)


def _python(run, wheel, usual):
    for length in (300,) if run.quick else (300, 10_000):
        folder, culprit = run.folder / f"python-{length}", random.Random(length).randint(1, length)
        repository, shas = python_history(folder / "tvm", wheel, {culprit: swap}, length)
        (folder / "bug.py").write_text(SUBTRACTION)
        _, ours = _ours(run, folder, shas[culprit])
        git(repository.path, "checkout", "-f", "main")
        # The wheel's libraries and the files that only it has, under the checkout's modules.
        caches = shutil.ignore_patterns("__pycache__")
        shutil.copytree(wheel / "python", repository.path / "python", ignore=caches, dirs_exist_ok=True)
        git(repository.path, "checkout", "-f", "main")
        compileall.compile_dir(repository.path / "python", quiet=2)
        theirs = _theirs(repository.path, "v0.26.0", shas[culprit], "", usual, {})
        yield Figure(f"Bisect, Python break in {length:,} commits", ours, theirs, "`git bisect run`")


def _cpp(run, tools, usual):
    rows = []
    for seed in range(2 if run.quick else 6):
        rng, folder = random.Random(seed), run.folder / f"cpp-{seed}"
        culprit, index = rng.randint(1, 300), rng.randrange(_HEADERS)
        kind = ("unit", "header")[seed % 2]
        plants = {
            culprit: lambda project, kind=kind, index=index: getattr(project, f"set_{kind}")(index, 1, "Edit")
        }
        project, shas = cpp_history(folder / "tvm", plants, 300, _UNITS, _HEADERS, seed)
        (folder / "bug.py").write_text(checking(f"tvm.{kind}({index})"))
        found, ours = _ours(run, folder, shas[culprit], "--old", f"git:{shas[0]}", "--new", "git:main")
        git(folder, "clone", project.path, "default")
        path = os.pathsep.join([str(tools / "cmake/data/bin"), str(tools / "bin"), os.environ["PATH"]])
        env = {"PATH": path, "CCACHE_DIR": str(folder / "ccache")}
        theirs = _theirs(folder / "default", shas[0], shas[culprit], _BY_HAND, usual, env)
        told = _misses(env)
        for end in (shas[0], "main"):
            git(folder / "default", "checkout", end)
            subprocess.run(["sh", "-c", _BY_HAND], cwd=folder / "default", env=env, check=True)
        rows.append((found["units_compiled"], told, _misses(env), ours, theirs))
    what, against = f"Bisect, C++ break in 300 commits of {_UNITS} units, no hint", "`git bisect run`, ccache"
    units, told, checked, ours, theirs = map(median, zip(*rows, strict=True))
    yield Figure(f"{what}, median of {len(rows)}", units, told, f"{against}, told the ends", "units", 1)
    yield Figure(f"{what}, median", units, checked, f"{against}, and a build of each end", "units", 1)
    worst = max(rows, key=lambda row: row[0] / row[1])
    yield Figure(f"{what}, worst", *worst[:2], f"{against}, told the ends", "units")
    yield Figure(f"{what}, median time", ours, theirs, f"{against}, told the ends")


def _misses(env):
    stats = subprocess.run(["ccache", "--print-stats"], env=env, capture_output=True, text=True, check=True)
    return int(dict(line.split("\t") for line in stats.stdout.splitlines())["cache_miss"])


def _ours(run, folder, culprit, *ends):
    cli = Cli(replace(run.settings, cache=private_cache(folder / "cache", layers_folder())), folder)
    with timed() as spent:
        done = cli("bisect", "bug.py", "--repo", "tvm", *ends, "--json")
    (found,) = json.loads(done.stdout)["bisections"]
    assert (done.returncode, found["commits"]) == (0, [culprit]), done.stderr
    return found, spent.wall


def _theirs(checkout, old, culprit, build, packages, env):
    paths = [checkout / "python", checkout / "3rdparty/tvm-ffi/python", *packages]
    env = {"PATH": os.environ["PATH"], "PYTHONPATH": os.pathsep.join(map(str, paths)), **env}
    command = ["git", "bisect", "run", "sh", "-c", f"{build}{sys.executable} ../bug.py"]
    with timed() as spent:
        git(checkout, "bisect", "start", "main", old)
        subprocess.run(command, cwd=checkout, env=env, check=True, capture_output=True)
    assert git(checkout, "rev-parse", "refs/bisect/bad") == culprit
    return spent.wall
