"""Reads the reports and imports each under `out/imported/`. One that fails becomes an entry that says why."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

from tvm_repro.errors import MachineError, ReproError, UsageError
from tvm_repro.github import attachments
from tvm_repro.github.issues import Issue, read_issue
from tvm_repro.github.server import Reference, Server
from tvm_repro.progress import Progress
from tvm_repro.reports.text import one_line
from tvm_repro.repros import corpus
from tvm_repro.repros.extraction import folder
from tvm_repro.repros.extraction.drafts import Extraction, extract
from tvm_repro.repros.extraction.needs import Lack, Need, NoScriptError
from tvm_repro.runs.matrix import columns_for
from tvm_repro.runs.selection import named_tests
from tvm_repro.runs.workbench import Workbench
from tvm_repro.store.keys import file_digest, key_of
from tvm_repro.triage.model import Entry, Trial

_STAMP = ".imported"
"""In a folder that triage wrote: a digest of what it wrote, which shows whether anyone has edited it."""


def read_all(
    sources: Sequence[str], server: Server, progress: Progress, listed: bool
) -> Iterator[Issue | Entry]:
    """One that cannot be read is an error only if it is all that was asked for, with none `listed`."""
    for source in dict.fromkeys(sources):
        try:
            yield read_issue(source, server, progress)
        except ReproError as error:
            if len(sources) == 1 and not listed:
                raise
            yield Entry(Path(source).stem.removeprefix("#") or source, error=str(error))


def import_all(bench: Workbench, server: Server, reports: Sequence[Issue | Entry]) -> list[Entry]:
    """An issue that is given twice counts once. Two that share a name get a number after it."""
    entries: dict[str, Entry] = {}
    reports = list(dict.fromkeys(reports))
    with bench.progress.step("Importing the reports") as update:
        for done, report in enumerate(reports, 1):
            name = _unused(report.name, entries)
            if isinstance(report, Issue):
                report = _imported(bench, server, report, name)
            entries[name] = replace(report, name=name)
            update(done, len(reports))
    return list(entries.values())


def _unused(name: str, taken: Mapping[str, Entry]) -> str:
    name = name.lstrip(".") or "report"
    return next(each for n in count(1) if (each := f"{name}-{n}" if n > 1 else name) not in taken)


def _imported(bench: Workbench, server: Server, issue: Issue, name: str) -> Entry:
    entry = Entry(name, one_line(issue.title), _reference(server, issue))
    try:
        trials = _trials(bench, server, issue, bench.settings.out / "imported" / name)
        if any(trial.case.metadata.test for trial in trials):
            return _with_tests(bench, entry, trials)
    except NoScriptError as error:
        return replace(entry, need=error.need)
    except ReproError as error:
        return replace(entry, error=str(error))
    return replace(entry, trials=tuple(trials))


def _trials(bench: Workbench, server: Server, issue: Issue, path: Path) -> list[Trial]:
    if path.parent.is_symlink() or path.is_symlink():
        raise UsageError(f"{path} is behind a link, and nothing is written through one. Remove it.")
    stamp = path / _STAMP
    if path.is_dir() and not (stamp.is_file() and stamp.read_bytes() == _digest(path)):
        bench.progress.say(f"Using {path} as it was edited. Remove it to import the report again.")
        return [Trial(case) for case in corpus.load(path)]
    extraction = extract(issue.title, issue.body, issue.origin, lambda url: _downloaded(bench, server, url))
    _rewrite(extraction, path)
    needs = {draft.name: draft.needs for draft in extraction.drafts}
    return [Trial(case, needs.get(case.name, ())) for case in corpus.load(path)]


def _with_tests(bench: Workbench, entry: Entry, stubs: Sequence[Trial]) -> Entry:
    names = tuple(str(stub.case.metadata.test).removeprefix("main:") for stub in stubs)
    if not bench.settings.repo:
        return replace(entry, need=Need(Lack.CLONE, names))
    cases = []
    for stub in stubs:
        with suppress(UsageError):
            cases += named_tests(bench, stub.case, columns_for([]))
    if not cases:
        return replace(entry, need=Need(Lack.TEST, names))
    return replace(entry, trials=tuple(map(Trial, cases)))


def _downloaded(bench: Workbench, server: Server, url: str) -> bytes:
    """An upload never changes, so the cache keeps it."""

    def make(entry: Path) -> None:
        (entry / "upload").write_bytes(attachments.download(url, server))

    return (bench.cache.entry("attachments", key_of(url), url, make) / "upload").read_bytes()


def _rewrite(extraction: Extraction, path: Path) -> None:
    try:
        if path.is_dir():
            shutil.rmtree(path)
        folder.write(extraction, path)
        (path / _STAMP).write_bytes(_digest(path))
    except OSError as error:
        raise MachineError(f"cannot write {path}: {error.strerror}. Choose another --out.") from None


def _digest(path: Path) -> bytes:
    files = sorted(each for each in path.rglob("*") if each.is_file() and each.name != _STAMP)
    return key_of([(str(each.relative_to(path)), file_digest(each)) for each in files]).encode()


def _reference(server: Server, issue: Issue) -> Reference | None:
    return server.reference(issue.origin) if issue.origin.startswith(f"{server.web}/") else None
