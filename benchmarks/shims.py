"""How many of an old TVM's own tests the shims bring to a newer wheel. Needs a clone; compiles nothing."""

import random
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from benchmarks.figures import Run, Score
from tvm_repro.environments.specs import parse_spec
from tvm_repro.repros.case import Case
from tvm_repro.repros.suites import Suite
from tvm_repro.runs.jobs import Job, Outcome
from tvm_repro.runs.workbench import Workbench, open_workbench
from tvm_repro.verdicts.verdict import Verdict

OLD, NEW = "v0.21.0", "0.27.0.post1"
# Frontends are left out: they would measure the packages that they need.
_FRAMEWORKS = re.compile(r"^\s*(import|from) (torch|onnx|tensorflow|tflite|jax)\b", re.MULTILINE)


def measure(run: Run) -> Iterator[Score]:
    if not run.repo:
        return
    with open_workbench(replace(run.settings, repo=run.repo)) as bench:
        cases = sample(bench, 15 if run.quick else 150, seed=1)
        counts = Counter(outcome.verdict for outcome in outcomes(bench, cases))
    for verdict in (Verdict.PASS, Verdict.INCOMPATIBLE, Verdict.BUG):
        what = f"{len(cases)} tests of {OLD} on {NEW}: {verdict}"
        yield Score(what, 100 * counts[verdict] / len(cases), "%")


def sample(bench: Workbench, size: int, seed: int) -> list[Case]:
    history = bench.environments.checkouts.history
    commit = history.resolve(OLD)
    suite = Suite.at(history, commit, label=OLD)
    tests = []
    for path in suite.test_files():
        text = history.text(commit, path) or ""
        if not _FRAMEWORKS.search(text):
            tests += [(path, name) for name in dict.fromkeys(re.findall(r"(?m)^def (test_\w+)", text))]
    chosen = sorted(random.Random(seed).sample(tests, size))
    return [case for path, name in chosen for case in suite.cases(path, [name])]


def outcomes(bench: Workbench, cases: list[Case]) -> list[Outcome]:
    return bench.runner.all([Job(case, parse_spec(NEW), timeout=30) for case in cases])
