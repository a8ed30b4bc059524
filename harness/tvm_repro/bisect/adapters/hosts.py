"""From a target to the spec that runs it, and to the texts of its files."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from tvm_repro.bisect.adapters.commit_graph import CommitGraph
from tvm_repro.bisect.core.probes import Target
from tvm_repro.environments.series import Pin, Series
from tvm_repro.environments.specs import Release, Revision, Spec
from tvm_repro.history.git import SUBMODULE
from tvm_repro.history.paths import module_path
from tvm_repro.runs.workbench import Workbench


def spec_of(target: Target) -> Spec:
    """Without its patch."""
    if target.release:
        return Spec(target.release, Release(target.release))
    if not (submodule := target.submodule):
        return Spec(str(target), Revision(target.commit), profile=target.profile)
    outer = spec_of(Target(submodule.outer, profile=target.profile))
    pins = [Pin(path, commit) for path, commit in (*submodule.pins, (submodule.path, target.commit))]
    name = "+".join(f"pin:{pin.path}@{pin.commit}" for pin in pins)
    return replace(outer, series=Series(name, tuple(pins)))


class Hosts:
    """Reads the files of the TVMs that experiments start from."""

    def __init__(self, bench: Workbench, graph: CommitGraph) -> None:
        self._bench, self._graph = bench, graph

    def read(self, host: Target, paths: Iterable[str]) -> dict[str, bytes | None]:
        """Files by their paths from TVM's root. One that cannot be known is left out."""
        found: dict[str, bytes | None] = {}
        in_git = []
        for path in paths:
            # A wheel's own modules, since the clone may lack its commit.
            if host.release and (module := module_path(path)):
                file = self._folder(host) / module
                found[path] = file.read_bytes() if file.is_file() else None
            elif not host.newer:
                in_git.append(path)
        return found | self._committed(host, in_git)

    def _folder(self, host: Target) -> Path:
        return self._bench.environments.prepare(self._bench.runner.recipe(spec_of(host)))

    def _committed(self, host: Target, paths: list[str]) -> dict[str, bytes | None]:
        prefix = f"{host.submodule.path}/" if host.submodule else ""
        if not (own := [path.removeprefix(prefix) for path in paths if path.startswith(prefix)]):
            return {}
        git = self._graph.history_of(host.submodule).git
        files = git.files(host.commit, *{path.partition("/")[0] for path in own})
        pins = tuple(f"{path}/" for path, file in files.items() if file.mode == SUBMODULE)
        own = [path for path in own if not f"{path}/".startswith(pins)]
        present = [path for path in own if path in files]
        texts = dict(zip(present, git.blobs(files[path].id for path in present), strict=True))
        return {prefix + path: texts.get(path) for path in own}
