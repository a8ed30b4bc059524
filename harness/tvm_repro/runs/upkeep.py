"""What `doctor` finds on this machine, and what `cache` lists and removes."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from tvm_repro.errors import MachineError, ReproError
from tvm_repro.progress import Silent
from tvm_repro.runs.machine import RESULTS
from tvm_repro.runs.warm import end_all
from tvm_repro.runs.workbench import open_workbench
from tvm_repro.sandbox.choice import open_sandbox
from tvm_repro.settings import GIB, Settings
from tvm_repro.store.cache import Cache, need_cache
from tvm_repro.store.results import Results

if TYPE_CHECKING:
    from tvm_repro.sandbox.containers import Docker

_ROOM = 5 * GIB


@dataclass(frozen=True)
class Check:
    """One line of `tvm-repro doctor`."""

    subject: str
    ok: bool
    detail: str
    needed: bool = False
    """Whether even a run on releases fails without it."""


@dataclass(frozen=True)
class Item:
    """One line of `tvm-repro cache`."""

    kind: str
    label: str
    size: int


def examine(settings: Settings) -> Iterator[Check]:
    with closing(Cache(settings.cache)) as cache:
        free = shutil.disk_usage(cache.root).free
        yield Check("cache", free > _ROOM, f"{cache.root}, {free / GIB:.0f} GiB free")
        yield Check("git", bool(shutil.which("git")), "needed for patches, commits and bisect")
        docker = _attempt("docker", lambda: f"{len(_docker(settings, cache).images.ours())} images of ours")
        yield docker
        yield _attempt("bwrap", lambda: open_sandbox("bwrap", "", cache, Silent()).name + " launches")
    in_docker = docker.ok and settings.sandbox in ("auto", "docker")
    if in_docker:
        # Opening that sandbox would build images, which is more than a check should do.
        yield Check("sandbox", True, "docker, if its base image builds (`tvm-repro images` tries)")
        yield Check("builds", True, "the toolchain comes from an image")
        settings = replace(settings, sandbox="none")
    try:
        with open_workbench(settings) as bench:
            if not in_docker:
                isolated = bench.sandbox.isolated
                warning = "" if isolated else "; a stranger's code runs only with --sandbox none"
                yield Check("sandbox", isolated, bench.sandbox.name + warning)
                missing = bench.environments.checkouts.missing_tools()
                yield Check("builds", not missing, "; ".join(missing) or "the toolchain is installed")
            yield _attempt("releases", lambda: ", ".join(bench.environments.wheels.releases()), needed=True)
    except ReproError as error:
        yield Check("sandbox", False, str(error), needed=True)


def contents(settings: Settings) -> list[Item]:
    with closing(Cache(settings.cache)) as cache, closing(Results(cache.root / RESULTS)) as results:
        items = [Item(entry.kind, entry.label, entry.size) for entry in cache.entries()]
        items.append(Item("results", f"{results.count()} observations", results.path.stat().st_size))
        with suppress(MachineError):
            items += [
                Item("image", image.tag, image.size) for image in _docker(settings, cache).images.ours()
            ]
    return items


def prune(settings: Settings, everything: bool) -> list[Item]:
    """Results always stay: they are small, and cost the most to make again."""
    need_cache(settings.cache)
    with closing(Cache(settings.cache)) as cache:
        end_all(cache)
        cache.sweep()
        removed = [
            Item(e.kind, e.label, e.size) for e in cache.prune(0 if everything else settings.cache_size)
        ]
        if everything:
            cache.forget()
        with suppress(MachineError):
            docker = _docker(settings, cache)
            docker.sweep()
            removed += [Item("image", image.tag, image.size) for image in docker.images.prune(everything)]
    return removed


def _docker(settings: Settings, cache: Cache) -> "Docker":
    from tvm_repro.sandbox.containers import Docker

    return Docker(settings.base_image, cache, Silent())


def _attempt(subject: str, check: Callable[[], str], needed: bool = False) -> Check:
    try:
        return Check(subject, True, check(), needed)
    except ReproError as error:
        return Check(subject, False, str(error).partition("\n")[0], needed)
