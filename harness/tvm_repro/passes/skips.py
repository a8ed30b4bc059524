"""Finds the passes whose skipping makes a case pass."""

import time
from dataclasses import replace

import msgspec

from tvm_repro.passes.failure import alike, patience
from tvm_repro.passes.locate import watching
from tvm_repro.passes.notes import watched_in
from tvm_repro.passes.trace import Trace, is_pipeline, tracing
from tvm_repro.runs.jobs import Outcome
from tvm_repro.runs.workbench import Workbench
from tvm_repro.verdicts.verdict import Verdict

# Random inputs and uninitialised memory can make one run pass by luck.
CONFIRMING_RUNS = 3
# A flaky case fails this often and then passes as often once in 4^8 tries, at the worst rate.
LEAD_RUNS = 8
_BATCH = 4


class Skips(msgspec.Struct, frozen=True):
    """The passes of a case, by what skipping each one did."""

    leads: tuple[str, ...] = ()
    """Skipping one of these makes the case pass."""
    innocent: tuple[str, ...] = ()
    """It fails alike without these."""
    idle: tuple[str, ...] = ()
    """These left the module as it was, and so were not skipped."""
    unknown: dict[str, str] = {}
    """Why skipping each of these tells nothing."""


def search_skips(bench: Workbench, plain: Outcome, deadline: float) -> Skips | None:
    """None if the case is flaky, or does not fail alike with an instrument."""
    runner, job = bench.runner, replace(plain.job, timeout=patience(plain))
    control = runner.one(tracing(job))
    trace = Trace.of(control)
    if not alike(plain, control):
        # Hashing an ill-formed module can fail by itself.
        control, trace = runner.one(watching(job)), Trace((), {})
        if not alike(plain, control):
            return None
    names = [name for name in watched_in(control).names if not is_pipeline(name)]
    effective = trace.effective() if trace.events else set(names)
    waiting = [name for name in names if name in effective]
    leads, innocent, flaky = [], [], False
    unknown: dict[str, str] = {}
    size = bench.settings.jobs * (1 if plain.observations[-1].stopped else _BATCH)
    with bench.progress.step(f"Skipping {len(waiting)} passes, one at a time") as update:
        for start in range(0, len(waiting), size):
            batch = waiting[start : start + size]
            if time.monotonic() > deadline:
                unknown |= dict.fromkeys(batch, "not tried within --budget")
                continue
            for name, outcome in zip(batch, runner.all([watching(job, name) for name in batch]), strict=True):
                if outcome.verdict is Verdict.PASS:
                    outcome, again = runner.all(
                        [replace(j, runs=LEAD_RUNS) for j in (outcome.job, plain.job)]
                    )
                    flaky = flaky or again.verdict is Verdict.FLAKY
                if name in watched_in(outcome).names:
                    unknown[name] = "the PassContext requires it"
                elif outcome.verdict is Verdict.PASS:
                    leads.append(name)
                elif alike(plain, outcome):
                    innocent.append(name)
                else:
                    steady = outcome.verdict is not Verdict.FLAKY
                    unknown[name] = f"without it: {(steady and outcome.signature) or outcome.reason}"
            if flaky:
                return None
            update(start + len(batch), len(waiting))
    return Skips(
        tuple(leads), tuple(innocent), tuple(name for name in names if name not in effective), unknown
    )
