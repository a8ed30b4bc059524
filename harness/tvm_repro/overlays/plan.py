"""Decides what an overlay holds: the changed code, every way that leads into it, and all that those need."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

from tvm_repro.data import table
from tvm_repro.overlays import usage
from tvm_repro.overlays.fingerprints import differences
from tvm_repro.overlays.ir import REACHED, Linkage, Module
from tvm_repro.overlays.names import Name, name_of
from tvm_repro.overlays.program import Exports, Program
from tvm_repro.overlays.refusal import NoOverlayError
from tvm_repro.overlays.sources import Sources, library_of, reachable

OWN = "overlay/"
"""The folder in which the units of `cpp/` appear among TVM's."""

_TAKEOVER = f"{OWN}takeover.cc"
_ACCOUNT = (REACHED, "overlay_registrations")
_CLAIM = "overlay_claim"
_SEALED = "overlay_sealed"


@dataclass(frozen=True)
class Plan:
    """One library of an overlay, ready to assemble and link."""

    units: Mapping[str, str]
    """The IR to keep of each unit, in the order of linking."""
    exported: tuple[str, ...]


@dataclass(frozen=True)
class Side:
    """The source before or after a change, and the way to compile its units."""

    sources: Sources
    compile: Callable[[Sequence[str]], list[Module]]
    released: bool
    """Whether it is the wheel's own source."""


def check_units(sources: Sources, units: Collection[str], why: str) -> None:
    """Refuse units that cannot be overlaid, or too many."""
    most = table("overlay")["most-units"]
    if len(units) > most:
        raise NoOverlayError(f"{why} {len(units)} units, and an overlay takes at most {most}")
    for unit in sorted(units):
        if not library_of(unit):
            raise NoOverlayError(
                f"{why} {unit}, which is in neither the compiler's nor the runtime's library"
            )
        if library := sources.foreign_library(unit):
            raise NoOverlayError(f"{why} {unit}, which depends on the {library} inside the wheel's library")


class Planner:
    """Plans one library of one side's overlay, adding units until nothing is missing."""

    def __init__(self, side: Side, library: str, exports: Exports, sealed: bool) -> None:
        """`sealed` is false where a header has changed."""
        self._side, self._library, self._sealed = side, library, sealed
        self._renames: dict[str, str] = table("overlay")["registrars"]
        self._program = Program(exports, self._renames)
        self._state: set[str] = set()
        self._searched: set[str] = set()
        self._traps: set[str] = set()

    def plan(self, changed: Sequence[str], other: Side) -> Plan:
        """`changed` are the units that may differ from the other side's."""
        program = self._program
        units = [unit for unit in changed if unit in self._side.sources.texts]
        self._add([*units, _TAKEOVER])
        shared = [unit for unit in units if unit in other.sources.texts]
        others = dict(zip(shared, other.compile(shared), strict=True))
        differing = {
            program.key(unit, name)
            for unit in units
            for name in differences(program.modules[unit], others.get(unit) or Module(""))
        }
        while True:
            affected = program.affected(differing | self._state)
            exported = program.exported(affected)
            roots = {*_ACCOUNT, "overlay_loaded", *exported, *(affected & program.initialisers)}
            needed = program.needed(roots, affected)
            if not (
                self._add_callers(affected - exported)
                or self._add_bridges(needed, affected)
                or self._add_state(needed)
                or self._add_definers(needed)
            ):
                self._check_registries(affected & program.initialisers, differing)
                parts = self._parts(needed, _watched(program, differing, others))
                return Plan(parts, (*_ACCOUNT, _SEALED, *sorted(exported)))

    def _add_callers(self, hidden: set[str]) -> bool:
        """The wheel calls a hidden function directly, so its callers must be replaced too."""
        wanted: set[str] = set()
        for key in sorted(hidden - self._searched):
            unit, definition = self._program.definitions[key]
            inline_state = definition.linkage is Linkage.INLINE and key in self._state
            if definition.linkage is Linkage.STRONG or inline_state:
                self._searched.add(key)
                users = usage.users_of(self._side.sources, name_of(key))
                self._sealed &= users <= {unit}
                wanted |= {user for user in users if library_of(user) == self._library}
                self._check(wanted, f"{name_of(key)} is hidden, and with its callers it needs")
        return self._add(sorted(wanted))

    def _add_bridges(self, needed: set[str], affected: set[str]) -> bool:
        """Some hidden functions can be reached in the wheel by a way round, if they are unchanged."""
        bridges = table("overlay")["bridges"]
        wanted = set()
        for key in needed:
            name = name_of(key)
            if bridge := bridges.get(f"{name.scope}::{name.name}"):
                if key in affected:
                    raise NoOverlayError(f"it affects {name}, which most of TVM uses")
                wanted.add(f"{OWN}{bridge}")
        return self._add(sorted(wanted))

    def _add_state(self, needed: set[str]) -> bool:
        """Two copies of a variable would drift apart, so all that uses one moves into the overlay as well."""
        program = self._program
        defined = (needed - self._state) & program.definitions.keys()
        found = {
            key
            for key in defined
            if not program.definitions[key][0].startswith(OWN) and program.is_state(key)
        }
        self._state |= found
        return bool(found)

    def _add_definers(self, needed: set[str]) -> bool:
        wanted: set[str] = set()
        for key in sorted(needed - self._program.definitions.keys() - self._traps):
            if (name := name_of(key)).is_tvms:
                unit = self._definer(name)
                if self._side.sources.foreign_library(unit) and not name.whole_class:
                    self._traps.add(key)
                else:
                    wanted.add(unit)
                    self._check(wanted, f"it uses {name}, which is hidden, and so needs")
        return self._add(sorted(wanted))

    def _check_registries(self, initialisers: set[str], differing: set[str]) -> None:
        """An entry in a registry that keeps no log may be written again, but nothing shows its removal."""
        program = self._program
        for key in sorted(key for key in initialisers if not program.definitions[key][1].is_shared):
            logged = not reachable([key], program.uses).isdisjoint([*self._renames, _CLAIM])
            variables = program.uses(key) & self._state
            if not (logged or any(program.users(each) - program.initialisers for each in variables)):
                self._sealed = False
                if self._side.released and key in differing:
                    unit = program.definitions[key][0]
                    raise NoOverlayError(f"{unit} registers something that the change may have to undo")

    def _definer(self, name: Name) -> str:
        for unit in usage.definers_of(self._side.sources, name):
            if library_of(unit) == self._library and unit not in self._program.modules:
                return unit
        raise NoOverlayError(f"it uses {name}, which the wheel hides and no unit was found to define")

    def _check(self, wanted: set[str], why: str) -> None:
        held = {unit for unit in self._program.modules if not unit.startswith(OWN)}
        check_units(self._side.sources, wanted | held, why)

    def _add(self, units: Sequence[str]) -> bool:
        new = [unit for unit in units if unit not in self._program.modules]
        for unit, module in zip(new, self._side.compile(new), strict=True):
            self._program.add(unit, module, preferred=unit.startswith(OWN))
        return bool(new)

    def _parts(self, needed: set[str], watched: set[str]) -> dict[str, str]:
        program, parts = self._program, {}
        # Initialisers run in this order: the bridges' first, and that of takeover.cc last.
        for unit in sorted(
            program.modules, key=lambda unit: (unit == _TAKEOVER, not unit.startswith(OWN), unit)
        ):
            module = program.modules[unit]
            keys = {name: program.key(unit, name) for name in module.definitions}
            kept = {
                name for name, key in keys.items() if key in needed and program.definitions[key][0] == unit
            }
            if kept:
                parts[unit] = module.extract(
                    kept,
                    [name for name in module.initialisers if name in kept],
                    {name for name in kept if keys[name] in watched},
                    {} if unit.startswith(OWN) else self._renames,
                )
        # What cannot be compiled here ends a case that calls it, which then goes on to a build.
        traps = (
            f"define void @{key}() {{\n  call void @abort()\n  unreachable\n}}\n"
            for key in sorted(self._traps)
        )
        flag = f"@{_SEALED} = constant i8 {int(self._sealed)}\n"
        return {**parts, "its flags and traps": "".join([flag, "declare void @abort()\n", *traps])}


def _watched(program: Program, differing: set[str], others: Mapping[str, Module]) -> set[str]:
    """The functions whose running shows that the change took effect."""
    found = set()
    for key in differing - program.initialisers:
        unit, definition = program.definitions[key]
        if definition.is_function:
            found.add(key)
            continue
        # A table of virtual functions has a new entry, or a value has changed.
        old = others[unit].definitions if unit in others else {}
        entries = {program.key(unit, name) for name in definition.uses if name not in old}
        found |= (entries & program.definitions.keys()) or program.users(key)
    functions = {key for key in found if program.definitions[key][1].is_function}
    # An initialiser always runs, so it counts only where nothing else has changed.
    return (functions - program.initialisers) or (functions | differing) & program.initialisers
