"""A case's environment outside a run: as a shell, or as an image to hand to someone."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import replace

from tvm_repro.environments.packages import layers_of
from tvm_repro.environments.specs import Spec
from tvm_repro.errors import UsageError
from tvm_repro.repros.case import Case, File, make_case
from tvm_repro.repros.suites import together
from tvm_repro.runs.channel import files_mount
from tvm_repro.runs.jobs import Job
from tvm_repro.runs.placement import Placer
from tvm_repro.runs.server import CASE_ENVIRONMENT, import_path, launch_for, layer_mount, stage_files
from tvm_repro.runs.workbench import Workbench
from tvm_repro.sandbox.protocol import ENVIRONMENT

# `python` must mean the environment's interpreter, whatever the system calls so.
_SHELL = """
mkdir .bin && printf '#!/bin/sh\\nexec %s "$@"\\n' "$1" > .bin/python && chmod +x .bin/python
cp .bin/python .bin/python3 && cp -R "$2/." . && find . -mindepth 1 -exec chmod u+w {} +
export PATH="$HOME/.bin:$PATH" PS1='tvm-repro:\\w\\$ '
exec bash --norc
"""


def bare_case() -> Case:
    """A case that only needs TVM, and so passes wherever the health check does."""
    return make_case("import", File.of("import_tvm.py", b"import tvm\n"))


def open_shell(bench: Workbench, spec: Spec, cases: Sequence[Case]) -> int:
    """A shell with the files and the packages of all the cases."""
    case = _joined(cases) if cases else None
    placed = Placer(bench.environments).place(bench.runner.task(Job(case or bare_case(), spec)))
    with bench.cache.scratch() as scratch:
        if case:
            stage_files(case, scratch)
        files = files_mount(scratch)
        launch = launch_for(bench.sandbox, placed.housing, (), (files, *map(layer_mount, placed.mounts)))
        paths = {"PYTHONPATH": os.pathsep.join(reversed(import_path(bench.sandbox, placed)))}
        argv = ("/bin/sh", "-c", _SHELL, "sh", shlex.join(launch.argv), bench.sandbox.where(files))
        env = {**launch.env, "TERM": os.environ.get("TERM", "dumb"), **(paths if placed.folders else {})}
        return bench.sandbox.interact(replace(launch, argv=argv, env=env))


def _joined(cases: Sequence[Case]) -> Case:
    first = together(cases) if cases[0].test else cases[0]
    requirements = tuple(sorted({line for case in cases for line in case.requirements}))
    return replace(first, requirements=requirements, trusted=all(case.trusted for case in cases))


def export_image(bench: Workbench, spec: Spec, case: Case, tag: str | None) -> str:
    """Build an image that runs the case, and give its name."""
    from tvm_repro.sandbox.containers import Docker

    assert isinstance(bench.sandbox, Docker)
    job = Job(case, spec)
    outcome = bench.runner.one(job)
    if not outcome.verdict.answers:
        raise UsageError(
            f"{case} is {outcome.verdict} on {spec}, so there is nothing to export: {outcome.reason}"
        )
    if outcome.shims:
        raise UsageError(
            f"{case} needs shims on {spec} ({', '.join(outcome.shims)}), and an image runs it plainly"
        )
    bench.progress.say(f"{case} on {spec}: {outcome.verdict}")
    # The spec that answered may be an overlay's, where the one given would need a build.
    job = replace(job, spec=outcome.recipe.spec) if outcome.recipe else job
    task, images, packages = bench.runner.task(job), bench.sandbox.images, bench.environments.packages
    image = images.system(task.recipe.toolchain)
    for pins in layers_of(task.packages):
        image = images.build("dependencies", image, {"packages": packages.folder(pins)})
    tvm = bench.environments.prepare(task.recipe)
    image = images.build("tvm", image, {"tvm": tvm, "packages": packages.folder(task.tvm_packages)})
    env = {**ENVIRONMENT, **CASE_ENVIRONMENT, "HOME": "/tmp"}
    env["PYTHONPATH"] = "/opt/tvm/python:/opt/tvm-packages:/opt/packages"
    # No `exec`: process 1 ignores the signals that crashes raise.
    arguments = ["-m", "pytest", "--runxfail", case.test.id] if case.test else [f"./{case.script.name}"]
    command = shlex.join(["env", *map("=".join, env.items()), "python3", *arguments])
    context = {f"repro/{file.name}": file.data for file in (case.script, *case.files)}
    image = images.build(
        "repro", image, {**context, "run": f"cp -R /opt/repro/. .\n{command}\nexit $?\n".encode()}
    )
    return images.name(image, tag)
