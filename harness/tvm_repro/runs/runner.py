"""Gives each job its outcome, from stored observations where there are enough and by running it if not."""

from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from tvm_repro.data import table
from tvm_repro.environments.packages import Pins
from tvm_repro.environments.provider import Environments
from tvm_repro.environments.recipe import Recipe
from tvm_repro.environments.specs import PullRequest, Spec
from tvm_repro.errors import (
    ConflictError,
    MachineError,
    ReproError,
    UnbuildableError,
    UnusableError,
    UsageError,
)
from tvm_repro.overlays.refusal import NoOverlayError
from tvm_repro.repros.case import Case, package_name
from tvm_repro.runs.jobs import Executor, Job, Limits, Outcome, Task
from tvm_repro.runs.overlays import each_with_overlays, recall_with_overlays
from tvm_repro.runs.records import Records
from tvm_repro.runs.shimming import counted_run
from tvm_repro.runs.tally import Run, Tally, standing
from tvm_repro.sandbox.protocol import Sandbox
from tvm_repro.settings import Settings
from tvm_repro.verdicts.judge import combine, judge
from tvm_repro.verdicts.observation import Observation
from tvm_repro.verdicts.verdict import Judgement, Verdict


@dataclass(eq=False)
class _Pending:
    """A task that needs more runs, and the jobs that wait for it."""

    task: Task
    key: str | None
    tally: Tally
    waiting: list[tuple[int, Job]] = field(default_factory=list)
    error: ReproError | None = None


class Runner:
    """Answers jobs. Every command asks it, and so shares its stored results and its care with timeouts."""

    def __init__(
        self,
        settings: Settings,
        sandbox: Sandbox,
        environments: Environments,
        records: Records,
        executor: Executor,
    ) -> None:
        self._settings, self._sandbox, self._environments = settings, sandbox, environments
        self._records, self._executor = records, executor
        self._recipes: dict[Spec, Recipe | ReproError] = {}
        # With --fresh: how many observations each key had before this command, and so does not count.
        self._stale: dict[str, int] = {}

    def one(self, job: Job) -> Outcome:
        return self.all([job])[0]

    def all(self, jobs: Sequence[Job]) -> list[Outcome]:
        """Outcomes in the order of the jobs."""
        return [outcome for _, outcome in sorted(self.each(jobs), key=lambda pair: pair[0])]

    def each(self, jobs: Sequence[Job]) -> Iterator[tuple[int, Outcome]]:
        """Each job's index and outcome, as it comes. Raises only UsageError; other failures are verdicts."""
        return each_with_overlays(self._environments, self._each, jobs)

    def _each(self, jobs: Sequence[Job]) -> Iterator[tuple[int, Outcome]]:
        for job in jobs:
            self._admit(job.case, job.spec)
        self._environments.packages.forget_outages()
        self._resolve([job.spec for job in jobs])
        pending: dict[object, _Pending] = {}
        for index, job in enumerate(jobs):
            plan = self._plan(job)
            if isinstance(plan, Outcome):
                yield index, plan
            else:
                pending.setdefault((plan.key or index, job.runs, job.cold), plan).waiting.append((index, job))
        plans = list(pending.values())
        while plans:
            for plan in self._round(plans):
                for index, job in plan.waiting:
                    recipe = self.recipe(job.spec)
                    if plan.error:
                        yield index, _failed(job, plan.error, recipe)
                    else:
                        yield index, _judged(job, recipe, plan.tally.observations)
                plan.waiting.clear()
                plan.tally.observations.clear()
            plans = [plan for plan in plans if plan.waiting]

    def recall(self, job: Job) -> Outcome | None:
        """The outcome, if it takes no run to know it."""
        return recall_with_overlays(self._environments, self._recall, job)

    def _recall(self, job: Job) -> Outcome | None:
        self._resolve([job.spec])
        plan = self._plan(job)
        return plan if isinstance(plan, Outcome) else None

    def recipe(self, spec: Spec) -> Recipe:
        self._resolve([spec])
        if isinstance(recipe := self._recipes[spec], ReproError):
            raise recipe
        return recipe

    def task(self, job: Job) -> Task:
        """What running a job comes down to."""
        recipe, case, settings = self.recipe(job.spec), job.case, self._settings
        self._admit(case, job.spec, recipe)
        packages: Pins = ()
        tvm_packages: Pins = ()
        if recipe.native != "env":
            named = set(map(package_name, settings.packages))
            needed = [line for line in case.requirements if package_name(line) not in named]
            packages = self._environments.packages.for_case([*needed, *settings.packages])
            tvm_packages = self._environments.packages.for_tvm(recipe.requirements, packages)
        seconds = job.timeout or settings.timeout or (case.metadata.timeout or Limits.seconds)
        limits = Limits(seconds * recipe.time_scale, settings.memory)
        return Task(case, recipe, packages, tvm_packages, limits, settings.shims, job.cold, job.tool)

    def _admit(self, case: Case, spec: Spec, recipe: Recipe | None = None) -> None:
        if self._sandbox.isolated or self._settings.sandbox == "none":
            return
        pull = isinstance(spec.base, PullRequest) and not spec.base.merge_base
        if not case.trusted or pull or (recipe and not recipe.trusted):
            raise UsageError(
                f"{spec if case.trusted else case} is a stranger's code, and neither Docker nor bubblewrap "
                "works here (see `tvm-repro doctor`). To run it without isolation, add --sandbox none."
            )

    def _resolve(self, specs: Sequence[Spec]) -> None:
        def resolve(spec: Spec) -> Recipe | ReproError:
            try:
                return self._environments.resolve(spec)
            except (UnusableError, MachineError) as error:
                return error

        # A failure of the machine may be gone by now.
        settled = {spec for spec in specs if isinstance(self._recipes.get(spec), Recipe | UnusableError)}
        if new := [spec for spec in dict.fromkeys(specs) if spec not in settled]:
            pool = ThreadPoolExecutor(self._settings.jobs)
            self._recipes.update(zip(new, pool.map(resolve, new), strict=True))
            pool.shutdown()

    def _plan(self, job: Job) -> Outcome | _Pending:
        recipe = self._recipes[job.spec]
        if isinstance(recipe, ReproError):
            return _failed(job, recipe)
        if defect := job.case.defect or (recipe.native != "env" and self._unnamed_packages(job.case)):
            return Outcome(job, Judgement(Verdict.INVALID, reason=defect), recipe)
        self._admit(job.case, job.spec, recipe)
        try:
            task = self.task(job)
        except ReproError as error:
            return _failed(job, error, recipe)
        key = self._records.key(task) if job.stored and recipe.native != "env" else None
        known = self._known(key, task) if key else []
        if len(known) >= job.runs:
            return _judged(job, recipe, known, recalled=True)
        return _Pending(task, key, Tally(job.runs, known, confirms=job.stored))

    def _known(self, key: str, task: Task) -> list[Observation]:
        stored = self._records.recall(key)
        if self._settings.fresh:
            stored = stored[self._stale.setdefault(key, len(stored)) :]
        counted = standing(filter(None, (counted_run(task, observation) for observation in stored)))
        return [observation for observation in counted if observation.cold or not task.cold]

    def _round(self, plans: Sequence[_Pending]) -> Iterator[_Pending]:
        """Make the runs that are missing, and yield each plan that then needs no more."""
        owners = [plan for plan in plans for _ in range(plan.tally.missing)]
        running = Counter(owners)
        for number, result in self._executor.observe([plan.task for plan in owners]):
            plan = owners[number]
            running[plan] -= 1
            self._take(plan, result)
            if not running[plan]:
                self._store(plan, plan.tally.end_round())
                if plan.error or not plan.tally.missing:
                    yield plan

    def _take(self, plan: _Pending, result: Observation | ReproError) -> None:
        if isinstance(result, ReproError):
            plan.error = result
            return
        run = Run(result, counted_run(plan.task, result) or result)
        judgement = judge(plan.task.case, run.counted)
        if judgement.verdict is Verdict.ERROR:
            plan.error = MachineError(f"{judgement.reason}\n{run.counted.output}")
            return
        believed = plan.tally.add(run)
        # A limit that our supervisor did not impose was the machine's, and may be gone next time.
        if judgement.verdict is not Verdict.LIMIT or run.counted.stopped:
            self._store(plan, believed)

    def _store(self, plan: _Pending, runs: Sequence[Run]) -> None:
        if plan.key:
            for run in runs:
                self._records.add(plan.key, run.stored)

    def _unnamed_packages(self, case: Case) -> str | None:
        facts = table("packages")
        usual = {*facts["always"], *(name for names in facts["companions"].values() for name in names)}
        allowed = usual | set(map(package_name, self._settings.packages))
        if unnamed := [name for name in map(package_name, case.requirements) if name not in allowed]:
            return f"it needs {', '.join(unnamed)}, which only `--with {' --with '.join(unnamed)}` installs"
        return None


def _judged(job: Job, recipe: Recipe, observations: list[Observation], recalled: bool = False) -> Outcome:
    judgements = tuple(judge(job.case, observation) for observation in observations)
    return Outcome(job, combine(judgements), recipe, tuple(observations), judgements, recalled=recalled)


def _failed(job: Job, error: ReproError, recipe: Recipe | None = None) -> Outcome:
    verdicts = {
        ConflictError: Verdict.CONFLICT,
        UnbuildableError: Verdict.UNBUILDABLE,
        UsageError: Verdict.INVALID,
    }
    verdict = next((verdict for kind, verdict in verdicts.items() if isinstance(error, kind)), Verdict.ERROR)
    judgement = Judgement(verdict, reason=str(error).partition("\n")[0])
    refusal = error.refusal if isinstance(error, NoOverlayError) else None
    return Outcome(job, judgement, recipe, detail=str(error), refusal=refusal)
