"""Collects cases as files, and their cells as tests."""

from collections.abc import Generator, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import click
import pytest

from tvm_repro.cli.config import configured
from tvm_repro.cli.options import settings_from
from tvm_repro.environments.specs import Spec, parse_spec
from tvm_repro.errors import ReproError
from tvm_repro.passes.locate import stages
from tvm_repro.reports.model import remarks
from tvm_repro.reports.text import one_line
from tvm_repro.repros.corpus import load
from tvm_repro.runs.jobs import Job
from tvm_repro.runs.matrix import record
from tvm_repro.runs.workbench import Workbench, open_workbench
from tvm_repro.settings import Settings
from tvm_repro.verdicts.verdict import Verdict


class VerdictError(Exception):
    """A cell did not pass."""


class BugError(VerdictError):
    """It failed in the expected way. Only this satisfies the xfail of an open bug."""


class Corpus:
    """The plugin proper. Each xdist worker has its own, with its own fork servers."""

    def __init__(self, config: pytest.Config) -> None:
        self._stack = ExitStack()
        config.add_cleanup(self._stack.close)
        self._settings = _settings(config)
        try:
            self._specs = [parse_spec(text) for text in config.getoption("tvm_repro_tvm")]
        except ReproError as error:
            raise pytest.UsageError(str(error)) from None

    @cached_property
    def bench(self) -> Workbench:
        # As many fork servers stay warm as there are jobs, and tests go from one TVM to the next.
        settings = replace(self._settings, jobs=max(self._settings.jobs, len(self._specs)))
        return self._stack.enter_context(open_workbench(settings, specs=self._specs))

    @cached_property
    def columns(self) -> list[Spec]:
        return self.bench.expand(self._specs)

    @pytest.hookimpl(wrapper=True)
    def pytest_collect_file(
        self, file_path: Path, parent: pytest.Collector
    ) -> Generator[None, list[pytest.Collector], list[pytest.Collector]]:
        others = yield
        if file_path.suffix != ".py" or file_path.name.startswith(("_", ".", "conftest.")):
            return others
        is_test = any(map(file_path.match, parent.config.getini("python_files")))
        if file_path.parent.parent.name == "repros" or (parent.session.isinitpath(file_path) and not is_test):
            # Alone, since pytest's own collector would import the script outside any sandbox.
            return [CaseFile.from_parent(parent, path=file_path, corpus=self)]
        return others


class CaseFile(pytest.File):
    """A script, whose tests are its cells."""

    def __init__(self, *, corpus: Corpus, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._corpus = corpus

    def collect(self) -> Iterator[pytest.Item]:
        try:
            jobs = [Job(case, spec) for case in load(self.path) for spec in self._corpus.columns]
        except ReproError as error:
            raise self.CollectError(one_line(str(error))) from None
        for job in jobs:
            yield CellTest.from_parent(
                self, name=f"{job.case.name}[{job.spec}]", job=job, corpus=self._corpus
            )


class CellTest(pytest.Item):
    """One case on one TVM."""

    def __init__(self, *, job: Job, corpus: Corpus, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._job, self._corpus = job, corpus
        metadata = job.case.metadata
        if metadata.status == "open" and not metadata.control:
            reason = one_line(f"open bug: {metadata.title or job.case}")
            self.add_marker(pytest.mark.xfail(reason=reason, raises=BugError, strict=True))

    def runtest(self) -> None:
        bench = self._corpus.bench
        outcome = bench.runner.one(self._job)
        cell = record(bench, outcome, stages(bench.runner, [outcome])[0])
        facts = {"verdict": cell.verdict, "signature": cell.signature, "stage": cell.stage}
        self.user_properties += [(name, one_line(value)) for name, value in facts.items() if value]
        if cell.verdict is Verdict.INCOMPATIBLE:
            pytest.skip(one_line(f"{cell.name} is incompatible with {cell.tvm}: {cell.reason}"))
        if cell.verdict is not Verdict.PASS:
            lines = [
                f"{cell.name} on {cell.tvm}: {cell.verdict}",
                *remarks(cell),
                f"log: {cell.log}",
                cell.command,
            ]
            raise (BugError if cell.verdict is Verdict.BUG else VerdictError)("\n".join(map(one_line, lines)))

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, VerdictError | ReproError):
            return str(excinfo.value)
        return super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


def _settings(config: pytest.Config) -> Settings:
    def option(name: str) -> Any:
        return config.getoption(f"tvm_repro_{name}")

    words = [f"--{name}={option(name)}" for name in ("sandbox", "repo", "cache", "out") if option(name)]
    words += [f"--with={package}" for package in option("with") or ()]
    if option("fresh"):
        words.append("--fresh")
    try:
        return settings_from(words, configured(config.invocation_params.dir))
    except click.ClickException as error:
        raise pytest.UsageError(f"tvm-repro: {error.format_message()}") from None
    except ReproError as error:
        raise pytest.UsageError(str(error)) from None
