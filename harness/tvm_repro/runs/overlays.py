"""Answers jobs by an overlay where its outcome counts, and by a build where it does not."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from tvm_repro.environments.provider import Environments
from tvm_repro.environments.recipe import CONTROL, OVERLAY
from tvm_repro.environments.specs import Spec
from tvm_repro.overlays import ORIGINALS
from tvm_repro.progress import Progress, Silent
from tvm_repro.runs.jobs import Job, Outcome, Tool
from tvm_repro.runs.overlay_rules import Objection, objection_from_control, objection_to_run, was_reached
from tvm_repro.verdicts.verdict import Judgement, Verdict

Each = Callable[[Sequence[Job]], Iterator[tuple[int, Outcome]]]
NOT_REACHED = "the case never enters the changed C++"

_WATCH = Tool("overlay_watch", {"originals": ORIGINALS})


class _NotStoredError(Exception):
    """A job that would have to run."""


def each_with_overlays(
    environments: Environments, each: Each, jobs: Sequence[Job]
) -> Iterator[tuple[int, Outcome]]:
    """What `each` gives, with overlays tried first."""
    return _answers(environments, each, jobs, environments.progress)


def recall_with_overlays(
    environments: Environments, recall: Callable[[Job], Outcome | None], job: Job
) -> Outcome | None:
    """What `each_with_overlays` would give, if that takes no run."""

    def each(jobs: Sequence[Job]) -> Iterator[tuple[int, Outcome]]:
        for index, outcome in enumerate(map(recall, jobs)):
            if not outcome:
                raise _NotStoredError
            yield index, outcome

    try:
        return next(_answers(environments, each, [job], Silent()))[1]
    except _NotStoredError:
        return None


def _answers(
    environments: Environments, each: Each, jobs: Sequence[Job], progress: Progress
) -> Iterator[tuple[int, Outcome]]:
    specs = set(filter(environments.tries_overlay, {job.spec for job in jobs}))
    plain = {index: job for index, job in enumerate(jobs) if job.spec not in specs}
    yield from _numbered(each, plain)
    if not specs:
        return
    tried = {index: job for index, job in enumerate(jobs) if job.spec in specs}
    objections: dict[int, Objection] = {}
    for index, answer in _attempts(each, tried):
        if isinstance(answer, Outcome):
            yield index, replace(answer, job=jobs[index])
        elif jobs[index].spec.profile == OVERLAY:
            judgement = Judgement(Verdict.UNBUILDABLE, reason=_sentence(answer))
            yield index, Outcome(jobs[index], judgement, detail=answer.detail, refusal=answer.refusal)
        else:
            objections[index] = answer
    for spec, why in {jobs[index].spec: why for index, why in objections.items()}.items():
        progress.say(f"{spec} needs a build; {_sentence(why)}")
    for index, built in _numbered(each, {index: jobs[index] for index in objections}):
        yield index, _after(objections[index], built)


def _attempts(each: Each, jobs: dict[int, Job]) -> Iterator[tuple[int, Outcome | Objection]]:
    watched = {index: _on(job, OVERLAY) for index, job in jobs.items()}
    overlays = dict(_numbered(each, watched))
    for index, outcome in list(overlays.items()):
        if not outcome.observations or _only_lists(jobs[index]):
            del overlays[index]
            unmade = outcome.verdict is Verdict.UNBUILDABLE
            yield index, (objection_to_run(outcome, outcome) if unmade else None) or outcome
    wheels = dict(_numbered(each, {index: _on_wheel(jobs[index]) for index in overlays}))
    for index, wheel in wheels.items():
        if objection := objection_to_run(overlays[index], wheel):
            del overlays[index]
            yield index, objection
    tooled = {}
    for index, control in _numbered(each, {index: _on(jobs[index], CONTROL) for index in overlays}):
        overlay, wheel = overlays[index], wheels[index]
        if errors := [outcome for outcome in (wheel, control) if outcome.verdict is Verdict.ERROR]:
            yield index, replace(errors[0], recipe=overlay.recipe)
        elif objection := objection_from_control(overlay, control, wheel):
            yield index, objection
        elif jobs[index].tool:
            tooled[index] = replace(watched[index], tool=jobs[index].tool)
        else:
            yield index, overlay if was_reached(overlay) else _noted(overlay, NOT_REACHED)
    yield from _numbered(each, tooled)


def _numbered(each: Each, jobs: dict[int, Job]) -> Iterator[tuple[int, Outcome]]:
    numbers = list(jobs)
    for place, outcome in each(list(jobs.values())) if jobs else ():
        yield numbers[place], outcome


def _on(job: Job, profile: str) -> Job:
    return replace(job, spec=replace(job.spec, profile=profile), tool=_WATCH)


def _on_wheel(job: Job) -> Job:
    return replace(job, spec=Spec(job.spec.name, job.spec.base), tool=None)


def _only_lists(job: Job) -> bool:
    """Whether it only collects tests, which gives no verdict to check."""
    return bool(job.case.test and not job.case.test.node)


def _sentence(objection: Objection) -> str:
    return f"no overlay: {objection.reason}"


def _after(objection: Objection, built: Outcome) -> Outcome:
    """A build's outcome, which tells why it was needed."""
    detail = "\n".join(filter(None, [built.detail, objection.detail or _sentence(objection)]))
    return _noted(replace(built, detail=detail, refusal=objection.refusal), _sentence(objection))


def _noted(outcome: Outcome, note: str) -> Outcome:
    if not outcome.recipe:
        return outcome
    notes = "; ".join(filter(None, [outcome.recipe.note, note]))
    return replace(outcome, recipe=replace(outcome.recipe, note=notes))
