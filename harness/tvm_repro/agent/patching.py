"""Changes a function of another package, once that package is imported."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

Action = Callable[[ModuleType], None]
Wrapper = Callable[[Callable[[], None]], None]


def around(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """Make calls of `owner.name(...)` calls of `wrapper(usual, ...)`."""
    usual = getattr(owner, name)

    @functools.wraps(usual)
    def call(*arguments: Any, **named: Any) -> Any:
        return wrapper(usual, *arguments, **named)

    setattr(owner, name, call)


def after_import(name: str, action: Action) -> None:
    """Act on a module now if it is loaded, and else as soon as it is. This imports nothing."""

    def load(run: Callable[[], None]) -> None:
        run()
        action(sys.modules[name])

    if name in sys.modules:
        action(sys.modules[name])
    else:
        around_import(name, load)


def around_import(name: str, wrapper: Wrapper) -> None:
    """When a module is first imported, give `wrapper` the function that runs it."""
    finder = next((each for each in sys.meta_path if isinstance(each, _Finder)), None)
    if not finder:
        sys.meta_path.insert(0, finder := _Finder())
    finder.waiting.setdefault(name, []).append(wrapper)


class _Finder:
    """Lets the other finders find a module, and adds the wrappers to its loading."""

    def __init__(self) -> None:
        self.waiting: dict[str, list[Wrapper]] = {}

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in self.waiting:
            return None
        others = (each for each in sys.meta_path if each is not self and hasattr(each, "find_spec"))
        spec = next(filter(None, (each.find_spec(name, path, target) for each in others)), None)
        if spec and spec.loader:
            spec.loader = _Loader(spec.loader, self.waiting)  # type: ignore[assignment]
        return spec


class _Loader:
    """Stands in for a module's loader until the module has run."""

    def __init__(self, loader: Any, waiting: dict[str, list[Wrapper]]) -> None:
        self._loader, self._waiting = loader, waiting

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        name = module.__spec__.name
        module.__loader__ = module.__spec__.loader = self._loader
        run = functools.partial(self._loader.exec_module, module)
        for wrapper in self._waiting.get(name, ()):
            run = functools.partial(wrapper, run)
        run()
        self._waiting.pop(name, None)
