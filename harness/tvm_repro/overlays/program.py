"""Several units' symbols as one graph, beside what the wheel's libraries export."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from tvm_repro.overlays.ir import Definition, Linkage, Module
from tvm_repro.overlays.names import name_of
from tvm_repro.overlays.sources import reachable


@dataclass(frozen=True)
class Exports:
    """The symbols that a library of the wheel shares."""

    replaceable: frozenset[str]
    """Every use goes through the dynamic linker, which prefers the overlay's."""
    inline: frozenset[str]
    """Their users may hold copies."""
    elsewhere: frozenset[str]
    """Those of the libraries that it depends on."""


class Program:
    """A symbol's key is its name, with its unit before it if it is local to that."""

    def __init__(self, exports: Exports, renames: Mapping[str, str]) -> None:
        self.modules: dict[str, Module] = {}
        self.definitions: dict[str, tuple[str, Definition]] = {}
        self.initialisers: set[str] = set()
        self._exports, self._renames = exports, renames
        self._uses: dict[str, set[str]] = {}
        self._users: dict[str, set[str]] = {}

    def add(self, unit: str, module: Module, preferred: bool) -> None:
        """The first definition of a symbol counts, unless a strong one is `preferred`."""
        self.modules[unit] = module
        for name, definition in module.definitions.items():
            key = self.key(unit, name)
            if key not in self.definitions or (preferred and definition.linkage is Linkage.STRONG):
                self.definitions[key] = (unit, definition)
                self._uses[key] = {self.key(unit, used) for used in definition.uses}
                for used in self._uses[key]:
                    self._users.setdefault(used, set()).add(key)
        self.initialisers |= {self.key(unit, name) for name in module.initialisers}

    def key(self, unit: str, name: str) -> str:
        definition = self.modules[unit].definitions.get(name)
        return f"{unit} {name}" if definition and definition.linkage is Linkage.LOCAL else name

    def uses(self, key: str) -> set[str]:
        return self._uses.get(key, set())

    def users(self, key: str) -> set[str]:
        return self._users.get(key, set())

    def affected(self, changed: Iterable[str]) -> set[str]:
        """What is changed, and all that leads to it from the nearest symbols that can be replaced."""

        def following(key: str) -> Iterable[str]:
            if key not in self._exports.replaceable:
                return self.users(key)
            # Clang makes the variants of a constructor call one another, where gcc makes copies.
            return (user for user in self.users(key) if name_of(user) == name_of(key))

        return reachable(changed, following)

    def exported(self, affected: set[str]) -> set[str]:
        return affected & (self._exports.replaceable | self._exports.inline)

    def needed(self, roots: Iterable[str], affected: set[str]) -> set[str]:
        """What the overlay must hold for its roots to run. Some of it may have no definition yet."""

        def following(key: str) -> Iterable[str]:
            for used in self.uses(key):
                if used in self._renames:
                    yield self._renames[used]
                if used in affected or not (
                    used in self._exports.replaceable or used in self._exports.elsewhere
                ):
                    yield used
            if key in self.definitions and self.definitions[key][1].is_mutable:
                unit = self.definitions[key][0]
                yield from (
                    each for each in self.users(key) & self.initialisers if self.definitions[each][0] == unit
                )

        return reachable(roots, following)

    def is_state(self, key: str) -> bool:
        """Whether a second copy of a variable could come to differ from the wheel's."""
        unit, variable = self.definitions[key]
        if not variable.is_mutable or variable.name.strip('"').startswith(("_ZGV", "_ZSt", "_ZGR")):
            return False
        if variable.linkage is Linkage.INLINE and not name_of(variable.name).is_tvms:
            return False
        if "thread_local" in variable.words:
            return True
        if self.users(key) & self.initialisers:
            return variable.linkage is not Linkage.INLINE
        guard = variable.name.replace("_Z", "_ZGV", 1)
        if guard == variable.name or guard not in self.modules[unit].definitions:
            return True
        # A static that is computed once only saves work, unless its function hands it out as a singleton.
        return any(_hands_out(self.definitions[user][1], variable) for user in self.users(key))


def _hands_out(function: Definition, variable: Definition) -> bool:
    if f"ret ptr @{variable.name}\n" in function.text or f"store ptr @{variable.name}," in function.text:
        return True
    return " global ptr " in variable.text and "@_Znwm(" in function.text and "ret ptr %" in function.text
