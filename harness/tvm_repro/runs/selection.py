"""From what a user typed to cases: scripts, repros, and pytest tests on disk or in the clone."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tvm_repro.environments.specs import Spec
from tvm_repro.errors import UsageError
from tvm_repro.repros import junit as junit_files
from tvm_repro.repros.case import Case
from tvm_repro.repros.corpus import distinct, find_cases
from tvm_repro.repros.keywords import Keywords
from tvm_repro.repros.pytest_targets import PytestFinder, project_root
from tvm_repro.repros.suites import Suite, covers, together, with_node
from tvm_repro.runs.jobs import Job
from tvm_repro.runs.runner import Runner
from tvm_repro.runs.workbench import Workbench

_MOST_SHOWN = 5


def choose_cases(
    bench: Workbench,
    targets: Sequence[str],
    specs: Sequence[Spec] = (),
    keyword: str | None = None,
    junit: Path | None = None,
    junit_rev: str | None = None,
) -> list[Case]:
    """With `specs`, each parameter of a test is a case, as those TVMs collect them. Without, nothing runs.

    The tests of a JUnit file are read at `junit_rev`, or else from the disk, or else from the clone's main.
    """
    finder = PytestFinder(lambda: bench.environments.checkouts.history)
    keywords = Keywords(keyword) if keyword else None
    cases = _failed(bench, finder, junit, junit_rev) if junit else []
    if targets or not junit:
        cases += find_cases(targets, finder, as_tests=bool(keyword), out=bench.settings.out)
    cases = [each for case in cases for each in _named(finder, case)]
    if keywords:
        # A parameter may still match where its function does not.
        cases = [case for case in cases if _is_parametrised(case) or keywords.matches(_names(case))]
    if specs:
        cases = by_parameter(bench.runner, cases, bench.expand(specs), strict=not junit)
    if keywords and not (cases := [case for case in cases if keywords.matches(_names(case))]):
        raise UsageError(f"-k {keyword!r} matches no test of {', '.join(targets) or junit or 'the corpus'}")
    return distinct(cases)


def named_tests(bench: Workbench, case: Case, specs: Sequence[Spec] = ()) -> list[Case]:
    """The tests of TVM that a case's metadata names in place of a script, or else the case itself."""
    cases = _named(PytestFinder(lambda: bench.environments.checkouts.history), case)
    return by_parameter(bench.runner, cases, bench.expand(specs)) if specs else cases


def by_parameter(
    runner: Runner, cases: Sequence[Case], specs: Sequence[Spec], strict: bool = False
) -> list[Case]:
    """A case for each test that pytest collects on any of the TVMs. What collects nowhere stays as it is.

    With `strict`, a test that its file turns out not to have is an error.
    """
    files: dict[object, list[Case]] = defaultdict(list)
    for case in filter(_is_parametrised, cases):
        files[_file_of(case)].append(case)
    listings = {file: together(group) for file, group in files.items()}
    asked = [(file, Job(listing, spec)) for file, listing in listings.items() for spec in specs]
    collected: dict[object, dict[str, None]] = defaultdict(dict)
    unlisted = set()
    for (file, _), outcome in zip(asked, runner.all([job for _, job in asked]), strict=True):
        nodes = outcome.observations[-1].notes.get("collected") if outcome.observations else None
        if isinstance(nodes, list):
            collected[file].update(dict.fromkeys(map(str, nodes)))
        else:
            unlisted.add(file)
    split = []
    for case in cases:
        known = list(collected.get(_file_of(case), ())) if _is_parametrised(case) else []
        nodes = [node for node in known if covers(case.name, node)]
        if strict and not nodes and _file_of(case) not in unlisted:
            _check_parameter(case, known)
        split += [with_node(case, node) for node in nodes] or [case]
    return split


def _named(finder: PytestFinder, case: Case) -> list[Case]:
    if case.test or not (target := case.metadata.test):
        return [case]
    # A stranger may have written it, and so may choose nothing but a test that TVM has merged.
    if not (found := re.fullmatch(r"main:(tests/[\w/.-]+\.py)(?:::(.+))?", target)):
        raise UsageError(f"{case.location}: `test` must be like main:tests/FILE.py::TEST, not {target!r}")
    tests = finder.at("main").cases(found[1], [found[2]] if found[2] else None)
    return [replace(test, metadata=case.metadata) for test in tests]


def _check_parameter(case: Case, collected: Sequence[str]) -> None:
    function, bracket, _ = case.name.partition("[")
    if bracket and (others := [node for node in collected if covers(function, node)]):
        more = f" and {len(others) - _MOST_SHOWN} more" if len(others) > _MOST_SHOWN else ""
        raise UsageError(
            f"there is no test {case.location}. There is {', '.join(others[:_MOST_SHOWN])}{more}."
        )


def _failed(bench: Workbench, finder: PytestFinder, report: Path, rev: str | None) -> list[Case]:
    tests = junit_files.failed_tests(report)

    def has_some(suite: Suite) -> bool:
        return any(junit_files.locate(suite, *test) for test in tests)

    folders = [] if rev else filter(None, [project_root(Path.cwd()), bench.settings.repo_folder])
    suite = next(filter(has_some, map(finder.on_disk, folders)), None)
    suite = suite or finder.at(rev or bench.environments.checkouts.history.main_tip())
    cases, missing = junit_files.cases_of(suite, tests)
    if not cases:
        why = missing[0] if missing else "their files have no tests"
        raise UsageError(f"none of the tests that failed in {report} is here or in the clone: {why}")
    for reason in dict.fromkeys(missing):
        bench.progress.say(f"Left out of {report}: {reason}")
    return cases


def _is_parametrised(case: Case) -> bool:
    return bool(case.test and case.test.parametrised)


def _file_of(case: Case) -> object:
    return case.test and (case.test.path, case.test.rev, case.test.file_digest, case.requirements)


def _names(case: Case) -> list[str]:
    return [*case.repro.split("/"), *case.name.split("::")]
