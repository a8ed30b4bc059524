"""Stand-ins for the helpers that `tvm.testing` has dropped in favour of pytest's own."""

from __future__ import annotations

import importlib
import importlib.util
import inspect
import re
from collections.abc import Mapping
from typing import Any

from .shim_script import Script, find


class _Requirement:
    """`@requires_cuda` or `@requires_cuda_compute_version(8)`: a skip unless it is there."""

    def __init__(self, feature: str, met: bool) -> None:
        self._mark = _pytest().mark.skipif(not met, reason=f"it requires {feature}")

    def __call__(self, test: Any = None, *_: Any, **__: Any) -> Any:
        return self._mark(test) if callable(test) else self._mark

    def marks(self, *_: Any, **__: Any) -> list[Any]:
        return [self._mark]


def install(script: Script, row: Mapping[str, Any]) -> None:
    testing = find("tvm.testing") if script.fits(row) else None
    if testing is None:
        return
    helpers: dict[str, Any] = {
        "parameters": _parameters,
        "parametrize_targets": _parametrize_targets,
        "requires_package": lambda *names: _Requirement(" and ".join(names), all(map(_is_installed, names))),
        "uses_gpu": lambda test: test,
    }
    for feature in set(re.findall(r"\brequires_(\w+)", script.source)) - {"package"}:
        # A version or a part of a feature is known to be missing only where the feature is.
        whole = find(f"tvm.testing.env.has_{feature}")
        base = find(f"tvm.testing.env.has_{feature.partition('_')[0]}")
        if base and not base():
            helpers[f"requires_{feature}"] = _Requirement(feature, False)
        elif whole and not inspect.signature(whole).parameters:
            helpers[f"requires_{feature}"] = _Requirement(feature, whole())
    for name, helper in helpers.items():
        if script.mentions(name) and not hasattr(testing, name):
            script.serve(testing, name, helper, f"testing.{name} -> pytest")


def _parameters(*rows: Any, ids: Any = None) -> list[Any]:
    """A fixture for each column. They all draw on one for the rows, which pytest finds by its name."""
    frame = inspect.stack(0)[1].frame
    name = f"_row_{frame.f_lineno}"
    frame.f_locals[name] = _pytest().fixture(params=rows, ids=ids, name=name)(
        lambda *_, request: request.param
    )

    def column(index: int) -> Any:
        def value(*_: Any, **given: Any) -> Any:
            return given[name][index]

        row = inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY)
        value.__signature__ = inspect.Signature([row])  # type: ignore[attr-defined]
        return _pytest().fixture(value)

    return list(map(column, range(len(rows[0]))))


def _parametrize_targets(*targets: Any) -> Any:
    """Runs a test for each target, with its device, and skips those that this machine cannot run."""
    pytest, testing = _pytest(), find("tvm.testing")

    def row(target: Any, names: list[str]) -> Any:
        kind = target["kind"] if isinstance(target, dict) else str(target).split()[0]
        enabled = testing.device_enabled(kind)
        device = find("tvm.device")("cpu" if kind in ("llvm", "c") or not enabled else kind)
        skip = pytest.mark.skipif(not enabled, reason=f"it requires {kind}")
        return pytest.param(*({"target": target, "dev": device}[name] for name in names), marks=skip, id=kind)

    def decorate(test: Any, chosen: tuple[Any, ...] = targets) -> Any:
        names = [name for name in ("target", "dev") if name in inspect.signature(test).parameters]
        return pytest.mark.parametrize(names, [row(target, names) for target in chosen])(test)

    return decorate(targets[0], ("llvm",)) if targets and callable(targets[0]) else decorate


def _is_installed(package: str) -> bool:
    return importlib.util.find_spec(package.partition(".")[0]) is not None


def _pytest() -> Any:
    return importlib.import_module("pytest")
