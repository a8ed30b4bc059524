"""Gives each unit a group: a stored one that still serves, or a new one."""

import json
from collections import deque
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from pathlib import Path

from .commands import free_mib, ninja
from .compiler import GroupCompiler, Rejection
from .groups import Group, Use, candidate_uses, disjoint, partition
from .job import COMPILED, NOTICE, Job
from .launcher import GROUPED_SUFFIX, PLAIN_SUFFIX
from .store import GroupStore
from .units import Unit

# A larger group costs less for each unit, but takes more memory and leaves cores idle.
_SMALLEST, _LARGEST = 12, 80
_GROUP_MIB, _UNIT_MIB = 900, 12
# Compiling the plugin takes about as long as this many runs of the compiler.
_PLUGIN_PRICE = 8


class Unity:
    """The unity build of one project."""

    def __init__(self, job: Job, folder: Path, store: GroupStore) -> None:
        self._job, self._folder, self._store = job, folder, store
        self._compiler = GroupCompiler(job, folder, store)
        self._leavers = store.leavers()

    def assign(self, units: Sequence[Unit], masking: bool) -> list[Use]:
        """Compile what is missing, and note each unit's group beside its object. ninja compiles the rest."""
        families = _families(units)
        uses = []
        if self._has_plugin(families):
            uses = [use for family in families for use in self._stored(family, masking)]
            covered = {unit for use in uses for unit in use.live.values()}
            missing = [[unit for unit in family if unit not in covered] for family in families]
            uses += self._compile([family for family in missing if family])
        _note_groups(units, uses)
        for use in uses:
            self._store.touch(use.group)
        return uses

    def _has_plugin(self, families: list[list[Unit]]) -> bool:
        spared = (len(family) - len(partition(family, _LARGEST)) for family in families)
        if self._compiler.plugin or sum(spared) < _PLUGIN_PRICE:
            return bool(self._compiler.plugin)
        if (trouble := self._compiler.build_plugin()) is not None:
            print(f"{NOTICE}{trouble}", flush=True)
        return trouble is None

    def _stored(self, family: list[Unit], masking: bool) -> list[Use]:
        uses = candidate_uses(family, self._store.groups(self._compiler.flags(family[0])), masking)
        return disjoint(use for use in uses if self._is_current(use.group))

    def _is_current(self, group: Group) -> bool:
        return all(self._store.digest(self._folder / path) == known for path, known in group.inputs.items())

    def _compile(self, families: list[list[Unit]]) -> list[Use]:
        total, memory = sum(map(len, families)), free_mib()
        fitting = (memory - _GROUP_MIB) // _UNIT_MIB
        size = max(1, min(_LARGEST, fitting, max(_SMALLEST, -(-total // self._job.jobs))))
        groups = [group for family in families for group in self._partition(family, size)]
        # A mismatch with our LLVM then shows in seconds.
        waiting = deque(sorted(groups, key=lambda group: (not group[0].uses_llvm, -len(group))))
        running: dict[Future[Group | Rejection], list[Unit]] = {}
        uses: list[Use] = []
        postponed: list[Unit] = []
        retried: set[Unit] = set()
        with ThreadPoolExecutor(self._job.jobs) as pool:
            try:
                while waiting or running or postponed:
                    if postponed and not waiting:
                        waiting += (group for each in _families(postponed) for group in partition(each, size))
                        postponed.clear()
                    while waiting and self._has_room([*running.values(), waiting[0]], memory):
                        group = waiting.popleft()
                        running[pool.submit(self._compiler.compile, group)] = group
                    for future in wait(running, return_when=FIRST_COMPLETED).done:
                        group, result = running.pop(future), future.result()
                        if isinstance(result, Rejection):
                            now, later = self._split(group, result, retried)
                            waiting.extendleft(reversed(now))
                            postponed += later
                        else:
                            uses.append(Use(result, dict(enumerate(group))))
                            _announce(group, sum(len(use.live) for use in uses), total)
            except BaseException:
                self._compiler.stop()
                raise
        self._store.remember_leavers(self._leavers)
        return uses

    def _partition(self, family: list[Unit], size: int) -> list[list[Unit]]:
        """Units that once left a group go together, unless they left twice or are among LLVM's few."""
        kinds: dict[tuple[bool, int], list[Unit]] = {}
        for unit in family:
            kinds.setdefault((unit.uses_llvm, self._times_left(unit)), []).append(unit)
        return [
            group
            for (llvm, left), units in kinds.items()
            for group in partition(units, size if left < (1 if llvm else 2) else 1)
        ]

    def _times_left(self, unit: Unit) -> int:
        known = unit.source.endswith(tuple(self._job.unsociable_units))
        return int(known) + len(self._leavers.get(unit.source, ()))

    def _has_room(self, groups: list[list[Unit]], memory: int) -> bool:
        needed = sum(_GROUP_MIB + _UNIT_MIB * len(group) for group in groups)
        return len(groups) == 1 or (len(groups) <= self._job.jobs and needed <= memory)

    def _split(
        self, group: list[Unit], rejection: Rejection, retried: set[Unit]
    ) -> tuple[list[list[Unit]], list[Unit]]:
        """The groups to try next, and the units that can wait for others who leave theirs."""
        if len(group) == 1:
            # A unit that is broken ends the build here, and is not remembered as a leaver.
            _note_groups(group, [])
            ninja(self._job, self._folder, [str(group[0].output.relative_to(self._folder))])
            return [], []
        if not rejection.leavers:
            return [group[: len(group) // 2], group[len(group) // 2 :]], []
        now, later = [], []
        for unit, why in rejection.leavers.items():
            print(f"tvm-repro: {unit.source} leaves its group: {why}", flush=True)
            self._leavers[unit.source] = [*self._leavers.get(unit.source, ()), why]
            # A group that fails again may hold a broken header, which one unit alone shows soonest.
            if unit.uses_llvm or unit in retried or self._times_left(unit) > 1:
                now.append([unit])
            else:
                later.append(unit)
        retried.update(group)
        rest = [unit for unit in group if unit not in rejection.leavers]
        return [*now, rest] if rest else now, later


def _announce(group: list[Unit], done: int, total: int) -> None:
    for unit in group:
        print(COMPILED + unit.source)
    print(f"[{done}/{total}] a group of {len(group)}", flush=True)


def _families(units: Sequence[Unit]) -> list[list[Unit]]:
    """The sets of units that may share a group."""
    families: dict[tuple[str, ...], list[Unit]] = {}
    for unit in sorted(units, key=lambda unit: str(unit.output)):
        plain = unit.archived or unit.note(PLAIN_SUFFIX).exists()
        if unit.reads and unit.source.endswith((".cc", ".cpp")) and not plain:
            families.setdefault((unit.target, *unit.flags), []).append(unit)
    return list(families.values())


def _note_groups(units: Sequence[Unit], uses: Sequence[Use]) -> None:
    """For linker.py. A grouped unit's own object is an empty file, whose removal makes ninja link again."""
    notes = {}
    for turn, use in enumerate(uses):
        fields = {"object": use.group.object, "size": len(use.group.members), "masked": use.masked}
        for place, unit in use.live.items():
            notes[unit] = json.dumps({**fields, "place": place, "turn": turn if use.masked else 0})
    for unit in units:
        path = unit.note(GROUPED_SUFFIX)
        if (path.read_text() if path.exists() else None) != notes.get(unit):
            unit.output.unlink(missing_ok=True)
            if unit in notes:
                path.write_text(notes[unit])
            else:
                path.unlink()
