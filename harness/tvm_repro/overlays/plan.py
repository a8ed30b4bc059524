"""Decides what an overlay holds: the changed code, every way that leads into it, and all that those need."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

from tvm_repro.data import table
from tvm_repro.overlays import usage
from tvm_repro.overlays.ir import REACHED, Linkage, Module
from tvm_repro.overlays.names import name_of
from tvm_repro.overlays.program import Exports, Program
from tvm_repro.overlays.refusal import NoOverlayError
from tvm_repro.overlays.sources import Sources, library_of

TAKEOVER = "takeover.cc"
_OWN_EXPORTS = (REACHED, "overlay_registrations")
_SEALED = "overlay_sealed"

Compile = Callable[[Sequence[str]], list[Module]]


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
    compile: Compile


def check_units(sources: Sources, units: Collection[str], why: str) -> None:
    """Refuse units that cannot be overlaid, or too many."""
    most = table("overlay")["most-units"]
    if len(units) > most:
        raise NoOverlayError(f"{why} {len(units)} units, and an overlay takes at most {most}")
    for unit in sorted(units):
        if not library_of(unit):
            raise NoOverlayError(f"{why} {unit}, which is in neither the compiler's nor the runtime's library")
        if library := sources.foreign_library(unit):
            raise NoOverlayError(f"{why} {unit}, which depends on the {library} inside the wheel's library")


def plan(side: Side, other: Side, changed: Sequence[str], library: str, exports: Exports, only_units: bool) -> Plan:
    """The overlay of one side, for the units of one library that may differ between the two."""
    renames = table("overlay")["registrars"]
    program = Program(exports, renames)
    units = [unit for unit in changed if unit in side.sources.texts]
    shared = [unit for unit in units if unit in other.sources.texts]
    for unit, module in zip([TAKEOVER, *units], side.compile([TAKEOVER, *units]), strict=True):
        program.add(unit, module)
    others = dict(zip(shared, other.compile(shared), strict=True))
    differing = {
        program.key(unit, name)
        for unit in units
        for name in program.modules[unit].differences(others.get(unit) or Module(""))
    }
    affected, needed, sealed = _complete(program, side, library, differing)
    watched = _watched(program, differing, others)
    parts = {}
    for unit in [*sorted(program.modules.keys() - {TAKEOVER}), TAKEOVER]:
        module = program.modules[unit]
        keys = {name: program.key(unit, name) for name in module.definitions}
        if kept := {name for name, key in keys.items() if key in needed and program.definitions[key][0] == unit}:
            parts[unit] = module.extract(
                kept,
                [name for name in module.initialisers if name in kept],
                {name for name in kept if keys[name] in watched},
                {} if unit == TAKEOVER else renames,
            )
    parts[TAKEOVER] += f"@{_SEALED} = constant i8 {int(sealed and only_units)}\n"
    return Plan(parts, (*_OWN_EXPORTS, _SEALED, *sorted(program.exported(affected))))


def _complete(program: Program, side: Side, library: str, differing: set[str]) -> tuple[set[str], set[str], bool]:
    """Add units until nothing is missing.

    Gives the symbols that take over, all that the overlay needs, and whether it is sealed: no unit but
    its own so much as names a hidden one of the first.
    """
    sealed = True
    state: set[str] = set()
    searched: set[str] = set()
    while True:
        affected = program.affected(differing | state)
        roots = {*_OWN_EXPORTS, "overlay_loaded", *program.exported(affected), *(affected & program.initialisers)}
        needed = program.needed(roots, affected)
        # Two copies of a variable would drift apart, so all that uses one moves into the overlay as well.
        ours = (key for key in needed - state if key in program.definitions)
        if found := {key for key in ours if program.definitions[key][0] != TAKEOVER and program.is_state(key)}:
            state |= found
            continue
        wanted: set[str] = set()
        for key in sorted(affected - searched - program.exported(affected)):
            linkage = program.definitions[key][1].linkage
            if linkage is Linkage.STRONG or (linkage is Linkage.INLINE and key in state):
                users = usage.users_of(side.sources, name_of(key))
                sealed &= users <= {program.definitions[key][0]}
                wanted |= {unit for unit in users if library_of(unit) == library}
                _check(program, side, wanted, f"{name_of(key)} is hidden, and with its callers it needs")
            searched.add(key)
        wanted -= program.modules.keys()
        for key in sorted(needed - program.definitions.keys()) if not wanted else ():
            if (name := name_of(key)).is_tvms:
                candidates = usage.definers_of(side.sources, name)
                untried = [unit for unit in candidates if library_of(unit) == library and unit not in program.modules]
                if not untried:
                    raise NoOverlayError(f"it uses {name}, which the wheel hides and no unit was found to define")
                wanted.add(untried[0])
                _check(program, side, wanted, f"it uses {name}, which is hidden, and so needs")
        if not wanted:
            return affected, needed, sealed
        for unit, module in zip(sorted(wanted), side.compile(sorted(wanted)), strict=True):
            program.add(unit, module)


def _check(program: Program, side: Side, wanted: set[str], why: str) -> None:
    check_units(side.sources, (wanted | program.modules.keys()) - {TAKEOVER}, why)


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
