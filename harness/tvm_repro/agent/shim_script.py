"""The one rule of shims: the script sees them, and TVM's own code does not."""

import importlib
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from types import FrameType, ModuleType
from typing import Any

_AGENT = __name__.rpartition(".")[0] + "."
PARSER_MODULES = re.compile(r"tvm(_tirx)?\.(\w+\.)?script\b")


def find(dotted: str) -> Any:
    """The module or attribute of this name, or None. A module that exists but cannot load raises."""
    parent, _, name = dotted.rpartition(".")
    if parent:
        owner = find(parent)
        return None if owner is None else child(owner, name)
    return _import(name)


def child(owner: Any, name: str) -> Any:
    """An attribute or a submodule, or None."""
    found = getattr(owner, name, None)
    if found is None and isinstance(owner, ModuleType) and "__path__" in vars(owner):
        return _import(f"{owner.__name__}.{name}")
    return found


def _import(name: str) -> ModuleType | None:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        # tvm.script redirects imports, so the missing module may be reported under another parent.
        if (error.name or "").rpartition(".")[2] != name.rpartition(".")[2]:
            raise
        return None


def label(name: str, *by: str) -> str:
    """How a shim is shown in a cell."""
    name, *rest = (n.removeprefix("tvm.") if n.count(".") > 1 else n for n in (name, *by))
    return f"{name} -> {' + '.join(rest)}"


class Script:
    """The script being served: what it mentions, whether it is the caller, and what it has used."""

    def __init__(
        self,
        source: str,
        is_script: Callable[[str], bool],
        used: Callable[[str], None],
        namespaces: Mapping[str, list[str]],
    ) -> None:
        self.source = source
        self.views: dict[str, ModuleType] = {}
        self.served: dict[tuple[ModuleType, str], Any] = {}
        self.view_labels: dict[str, str] = {}
        self._words = frozenset(re.findall(r"\w+", source))
        self._is_script = is_script
        self._used = used
        self._namespaces = namespaces
        self._reported: set[str] = set()

    def mentions(self, dotted: str) -> bool:
        return dotted.rpartition(".")[2] in self._words

    def fits(self, row: Mapping[str, Any]) -> bool:
        """Whether the text meets a row's `when` and `unless`."""
        if "unless" in row and re.search(row["unless"], self.source):
            return False
        return re.search(row.get("when", ""), self.source) is not None

    def expand(self, *names: str) -> Iterator[list[str]]:
        """The names in full: once, or once for each module of their namespace (`T`, `R`)."""
        prefix = names[0].partition(".")[0]
        for module in self._namespaces.get(prefix, [prefix]):
            yield [module + n.removeprefix(prefix) if n.split(".")[0] == prefix else n for n in names]

    def owner(self, dotted: str) -> Any:
        """The module in which the script looks for this name, be it TVM's or a shim's."""
        parent = dotted.rpartition(".")[0]
        if parent in self.views or "." not in parent:
            return self.views.get(parent) or find(parent)
        above = self.owner(parent)
        return None if above is None else child(above, parent.rpartition(".")[2])

    def sees(self, dotted: str) -> Any:
        """What the script gets under this name, or None."""
        owner = self.owner(dotted) if "." in dotted else None
        served = (
            self.served.get((owner, dotted.rpartition(".")[2])) if isinstance(owner, ModuleType) else None
        )
        return self.views.get(dotted) or served or find(dotted)

    def report(self, shim: str) -> None:
        if shim not in self._reported:
            self._reported.add(shim)
            self._used(shim)

    def is_calling(self, *, through_parser: bool = False) -> bool:
        """Whether the nearest frame outside the agent is the script's, or evaluates its TVMScript."""
        frame: FrameType | None = sys._getframe(1)
        while frame is not None:
            filename, module = frame.f_code.co_filename, str(frame.f_globals.get("__name__"))
            if filename == "<ast>":
                # TVM has TVMScript of its own, so it matters who started the parser.
                through_parser = True
            elif not (module.startswith(_AGENT) or (through_parser and PARSER_MODULES.match(module))):
                return self._is_script(filename)
            frame = frame.f_back
        return False

    def serve(self, module: ModuleType, name: str, value: Any, shim: str | None) -> None:
        """Make `module.name` be `value` for the script alone. With no `shim`, `value` reports itself."""
        self.served[module, name] = value

        def read(_: ModuleType) -> Any:
            if self.is_calling():
                if shim is not None:
                    self.report(shim)
                return value
            if name in vars(module):
                return vars(module)[name]
            # Python goes on to the module's own __getattr__, and words the error itself.
            raise AttributeError(name)

        def write(_: ModuleType, new: Any) -> None:
            nonlocal value
            if self.is_calling():
                value = new
            vars(module)[name] = new

        def delete(_: ModuleType) -> None:
            del vars(module)[name]

        # A property of the module's class wins over its dictionary, which stays as TVM left it.
        members = {name: property(read, write, delete)}
        module.__class__ = type(type(module).__name__, (type(module),), members)
