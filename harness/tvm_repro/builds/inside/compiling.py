"""Compiles and links a configured project."""

import re
from collections.abc import Sequence
from pathlib import Path

from .commands import StepError, ask, ninja, step
from .groups import Use
from .job import Job
from .launcher import GROUPED_SUFFIX, PLAIN_SUFFIX
from .linker import COPY_SUFFIX
from .store import GroupStore
from .units import Unit, read_units, remove_stale_objects
from .unity import Unity

_LINK_ERROR = re.compile(r"^ld\.lld\S*: error", re.MULTILINE)
_REFERRER = re.compile(r"^>>> +(\S+\.o):\(", re.MULTILINE)
_UNDEFINED = re.compile(r"undefined (?:hidden )?symbol: [^(\n]*?(\w+)(?:\(|$)", re.MULTILINE)


def compile_project(job: Job, folder: Path, targets: list[str], store: GroupStore) -> dict[str, list[str]]:
    """Returns, for each unit, the files of the checkout whose change would compile it again."""
    units = read_units(ask(job.ninja, "-C", folder, "-t", "compdb-targets", *targets), folder, job.source)
    remove_stale_objects(units)
    unity = Unity(job, folder, store) if job.shortcuts else None
    # Whatever is generated for the units, such as libbacktrace's header.
    ninja(job, folder, sorted({f"cmake_object_order_depends_target_{unit.target}" for unit in units}))
    masking = True
    while True:
        uses = unity.assign(units, masking) if unity else []
        # A mismatch with our LLVM then shows in seconds.
        first = [unit for unit in units if unit.uses_llvm and not unit.note(GROUPED_SUFFIX).exists()]
        try:
            ninja(job, folder, [str(unit.output.relative_to(folder)) for unit in first])
            ninja(job, folder, targets)
            return _triggers(units, uses)
        except StepError as failure:
            # Masked code is no part of the commit, and may be all that does not link.
            masked = _LINK_ERROR.search(str(failure)) and any(use.masked for use in uses)
            if not (masked or (unity and _optimise_referrers(str(failure), folder, units, uses))):
                raise
            masking = False
            step(f"compiling {folder.name}")


def _optimise_referrers(said: str, folder: Path, units: Sequence[Unit], uses: Sequence[Use]) -> bool:
    """Some code links only once it is optimised, such as a use of a constant that is never defined."""
    objects = {folder / COPY_SUFFIX.sub("", name) for name in _REFERRER.findall(said)}
    names = set(_UNDEFINED.findall(said))
    referrers = []
    for unit in (unit for unit in units if unit.output in objects):
        group = next((list(use.live.values()) for use in uses if unit in use.live.values()), [unit])
        naming = [each for each in group if any(name.encode() in each.path.read_bytes() for name in names)]
        referrers += naming or group
    if not referrers or any(unit.note(PLAIN_SUFFIX).exists() for unit in referrers):
        return False
    for unit in referrers:
        unit.output.unlink(missing_ok=True)
        unit.note(PLAIN_SUFFIX).touch()
    return True


def _triggers(units: Sequence[Unit], uses: Sequence[Use]) -> dict[str, list[str]]:
    """A changed header costs each group that reads it, and so does a unit that cannot be masked."""
    triggers = {unit.source: unit.reads for unit in units}
    for use in uses:
        shared = {
            path
            for place, unit in use.live.items()
            for path in unit.reads
            if path != unit.source or use.group.members[place].tied
        }
        for unit in use.live.values():
            triggers[unit.source] = sorted({unit.source, *shared})
    return triggers
