"""The Python packages that a commit asks for."""

import tomllib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from tvm_repro.data import table
from tvm_repro.history.repository import History
from tvm_repro.history.submodules import Submodules


@dataclass(frozen=True)
class Needs:
    """What a commit must have installed."""

    packages: tuple[str, ...]
    """Those beyond the packages of every environment."""
    extensions: tuple[str, ...]
    """Exact pins of the wheels that link to tvm-ffi. They go beside the build, without their dependencies."""


def declared(history: History, submodules: Submodules | None, tree: str) -> Needs | None:
    """None if the tree declares nothing. Without `submodules`, what the core needs is left out."""
    if (own := _dependencies(history.text(tree, "pyproject.toml"))) is None:
        return None
    for core in table("build")["cores"]:
        if submodules and history.git.objects.entry(tree, core):
            own += _dependencies(submodules.text(tree, f"{core}/pyproject.toml")) or []
    return _sorted_out(own)


def _sorted_out(requirements: Sequence[Requirement]) -> Needs:
    rows = table("build")
    provided = {*table("packages")["always"], *rows["built-packages"]}
    packages: dict[str, None] = {}
    extensions: dict[str, Version] = {}
    for need in requirements:
        name = canonicalize_name(need.name)
        if name in rows["extensions"]:
            # A newer one may need a newer tvm-ffi than the commit pins.
            bounds = [each.version for each in need.specifier if each.operator in ("==", ">=", "~=")]
            least = extensions.get(name, Version(rows["extensions"][name]))
            extensions[name] = max([least, *(Version(bound.removesuffix(".*")) for bound in bounds)])
        elif not need.url and name not in provided:
            packages[str(need)] = None
    return Needs(tuple(packages), tuple(f"{name}=={version}" for name, version in extensions.items()))


def _dependencies(pyproject: str | None) -> list[Requirement] | None:
    with suppress(tomllib.TOMLDecodeError, KeyError, TypeError, InvalidRequirement):
        return list(map(Requirement, tomllib.loads(pyproject or "")["project"]["dependencies"]))
    return None
