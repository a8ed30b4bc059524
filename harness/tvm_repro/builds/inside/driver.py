"""Configures, compiles and packs a checkout. Its one argument is a Job, as JSON."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

from . import launcher, linker, packing
from .commands import StepError, ask, run, step
from .compiling import compile_project
from .job import COMPILED, MACHINE_FAULT, SOURCE_FAULT, UNITS, Job, Project, read_job
from .store import GroupStore

# Not tvm-ffi's, which the binding brings, nor the copy of TVM that its C++ tests link to.
_LIBRARY = re.compile(r"^((?:\S*/)?libtvm(?!_ffi|_allvisible)\w*\.so): \w+_LIBRARY_LINKER", re.MULTILINE)
_LAUNCH, _MISS, _LINK = "tvm-repro-launch", "tvm-repro-miss", "tvm-repro-link"
# A grouped unit gets an empty object. The shell sees to that, since Python would start hundreds of times.
_SKIP_GROUPED = f"""for word; do
  [ "$before" = -o ] && [ -e "$word{launcher.GROUPED_SUFFIX}" ] && : >"$word" && exit
  before=$word
done"""


def main(job: Job) -> None:
    _install_launchers(job)
    store, started = GroupStore(Path(job.trusted_groups), Path(job.own_groups)), time.time()
    tvm, *bindings = job.projects
    stage, note = Path(job.build, "stage"), Path(job.build, "stage.json")
    # Most steps of a bisect change only src/, and then the last build's binding and headers serve.
    wanted = json.dumps([job.companions, job.copies, [project.options for project in bindings]])
    staged, theirs = json.loads(note.read_text()) if note.exists() else (None, {})
    if staged != wanted:
        note.unlink(missing_ok=True)
        theirs = {}
    shutil.rmtree(stage / "lib" if staged == wanted else stage, ignore_errors=True)
    read = _build(job, tvm, stage, store)
    if staged != wanted:
        for project in bindings:
            theirs |= _build(job, project, stage, store)
        step("copying headers and Python packages")
        packing.complete(job, stage)
        note.with_suffix(".draft").write_text(json.dumps([wanted, theirs]))
        note.with_suffix(".draft").replace(note)
    step("packing")
    packing.pack(job, stage)
    Path(job.out, UNITS).write_text(json.dumps(read | theirs))
    shutil.rmtree(stage / "lib")
    store.prune(job.groups_mib << 20, started - 1)


def _build(job: Job, project: Project, stage: Path, store: GroupStore) -> dict[str, list[str]]:
    """Install a project in the stage, and return the files that each of its units depends on."""
    folder = _configure(job, project)
    step(f"compiling {project.name}")
    libraries = [] if project.prefix else _libraries(job, folder)
    read = compile_project(job, folder, libraries or ["all"], store)
    step(f"installing {project.name}")
    if project.prefix:
        run(job.cmake, "--install", folder, "--strip", "--prefix", stage / project.prefix)
    else:
        (stage / "lib").mkdir(parents=True)
    for library in libraries:
        run(job.tools["strip"], "-o", stage / "lib" / Path(library).name, folder / library)
    return {f"{project.name}:{unit}": files for unit, files in read.items()}


def _install_launchers(job: Job) -> None:
    """On PATH, since ccache would split a path at its spaces."""
    folder = Path(job.build, "bin")
    folder.mkdir(exist_ok=True)
    for name, opening, arguments in (
        (_LAUNCH, _SKIP_GROUPED, ["-IS", launcher.__file__, "launch"]),
        (_MISS, "", ["-IS", launcher.__file__, "miss"]),
        (_LINK, "", ["-S", "-m", linker.__name__]),
    ):
        command = shlex.join([sys.executable, *arguments])
        (folder / name).write_text(f'#!/bin/sh\n{opening}\nexec {command} "$@"\n')
        (folder / name).chmod(0o755)
    default = {"c": job.tools["gcc"], "c++": job.tools["g++"]} if job.shortcuts else None
    paths = {"source": job.source, "build": job.build, "ccache": job.tools["ccache"]}
    os.environ["TVM_REPRO_LAUNCHER"] = json.dumps({**paths, "default": default, "compiled": COMPILED})
    os.environ["PATH"] = f"{folder}{os.pathsep}{os.environ['PATH']}"
    os.environ["CCACHE_PREFIX"] = _MISS
    os.environ["CCACHE_TEMPDIR"] = str(Path(job.build, "ccache-tmp"))
    os.environ["NINJA_STATUS"] = "[%f/%t] "
    # A checkout has no .git, and must not take the commit of a repository that holds the cache.
    os.environ["GIT_DIR"] = os.devnull


def _configure(job: Job, project: Project) -> Path:
    step(f"configuring {project.name}")
    folder = Path(job.build, project.name)
    command = [job.cmake, "-S", project.source, "-B", str(folder), "-G", "Ninja", "--no-warn-unused-cli"]
    command += [f"-DCMAKE_MAKE_PROGRAM={job.ninja}", *project.options]
    command += [f"-DCMAKE_{language}_COMPILER_LAUNCHER={_LAUNCH}" for language in ("C", "CXX")]
    command += [f"-DCMAKE_CXX_LINKER_LAUNCHER={_LINK}"] if job.shortcuts else []
    # CMake keeps an option's old default, and libbacktrace is built only once. ccache refills the folder.
    stamp, wanted = folder / "tvm-repro.stamp", json.dumps([project.stamp, command])
    configured, _, listing = (stamp.read_text() if stamp.exists() else "").partition("\n")
    if (configured, listing) == (wanted, project.listing):
        return folder
    stamp.unlink(missing_ok=True)
    if folder.exists() and configured != wanted:
        shutil.rmtree(folder)
    run(*command)
    stamp.write_text(f"{wanted}\n{project.listing}")
    return folder


def _libraries(job: Job, folder: Path) -> list[str]:
    if libraries := _LIBRARY.findall(ask(job.ninja, "-C", folder, "-t", "targets", "all")):
        return libraries
    print(f"{SOURCE_FAULT}its CMake project makes no libtvm*.so")
    raise StepError("")


if __name__ == "__main__":
    try:
        main(read_job(sys.argv[1]))
    except StepError:
        sys.exit(1)
    except (OSError, subprocess.CalledProcessError) as error:
        print(f"{MACHINE_FAULT}{error}")
        sys.exit(2)
