"""Finds cases: by issue number, by `issue/case`, or at the path of a script or a folder."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from tvm_repro.data import bundled
from tvm_repro.errors import UsageError
from tvm_repro.repros.case import LARGEST_REPRO, LARGEST_SCRIPT, MOST_FILES, Case, File, as_text, make_case
from tvm_repro.repros.pytest_targets import PytestFinder
from tvm_repro.settings import MIB

_CORPUS = "repros"
# What `--out .` puts beside the scripts.
_OUTPUTS = ("logs", "scripts", "matrix.html", "matrix.json", "matrix.md", "junit.xml")


def find_cases(
    targets: Sequence[str], tests: PytestFinder | None = None, as_tests: bool = False, out: Path = Path("out")
) -> list[Case]:
    """With no target, the whole corpus: `./repros`, or else the one that ships with the tool.

    `as_tests` takes a file with tests for a pytest file even if it could run as a script. `out` is the
    output folder, which is no part of any repro.
    """
    corpora = [folder for folder in (Path(_CORPUS), bundled(_CORPUS)) if folder.is_dir()]
    if not targets:
        return distinct(load(corpora[0], out=out))
    tests = tests or PytestFinder()
    return distinct(
        case for target in targets for case in tests.find(target, as_tests) or _find(target, corpora, out)
    )


def distinct(found: Iterable[Case]) -> list[Case]:
    """Each case once, and each under a name of its own."""
    cases = list({(str(case), case.script, case.files): case for case in found}.values())
    counts = Counter(map(str, cases))
    # The same test, as two commits have it.
    cases = [
        replace(case, repro=case.location.partition("::")[0]) if case.test and counts[str(case)] > 1 else case
        for case in cases
    ]
    for name, count in Counter(map(str, cases)).items():
        if count > 1:
            raise UsageError(f"{count} different scripts are called {name}; rename one, or run them apart")
    return cases


def load(path: Path, location: str | None = None, out: Path = Path("out")) -> list[Case]:
    """The cases of a script, a repro's folder, or a folder of repros."""
    try:
        if not path.is_dir():
            if path.absolute().parent.parent.name != _CORPUS or not _is_case(path):
                return [_loose(path)]
            return [
                case for case in _repro(path.parent, location, out) if case.script.name == as_text(path.name)
            ]
        folders = [path] if _has_cases(path) else sorted(filter(_has_cases, path.iterdir()), key=_by_number)
        if not folders:
            raise UsageError(f"{path} holds no scripts")
        by_name = location is None and path.resolve() in (Path(_CORPUS).resolve(), bundled(_CORPUS))
        return [
            case for folder in folders for case in _repro(folder, folder.name if by_name else location, out)
        ]
    except OSError as error:
        raise UsageError(f"cannot read {error.filename}: {error.strerror}") from None


def _find(target: str, corpora: list[Path], out: Path) -> list[Case]:
    if Path(target).exists():
        return load(Path(target), out=out)
    repro, _, name = target.removeprefix("#").partition("/")
    for folder in (corpus / repro for corpus in corpora):
        if repro and folder.is_dir():
            cases = load(folder, repro, out)
            if chosen := [case for case in cases if not name or name in (case.name, case.script.name)]:
                return chosen
            raise UsageError(
                f"{repro} has no case {name!r}. It has: {', '.join(case.name for case in cases)}."
            )
    if repro.isdecimal():
        raise UsageError(f"there is no repro for issue {repro}. Make one with `tvm-repro import {repro}`.")
    spec = re.match(r"[0-9]+\.[0-9]+|(git|pr|env):|(latest|releases)$", target)
    advice = f". For a TVM, type --tvm {target}" if spec else ""
    raise UsageError(f"there is no script, folder or repro called {target!r}{advice}")


def _repro(folder: Path, location: str | None, out: Path) -> list[Case]:
    parent = folder.resolve().parent
    # Repros of one corpus may share a helper through a link.
    files = _read(folder, [folder], parent if parent.name == _CORPUS else folder, out)
    cases = []
    for script in (file for file in files if "/" not in file.name and _is_case(Path(file.name))):
        _check_size(folder / script.name, len(script.data))
        others = tuple(file for file in files if file is not script)
        case = make_case(folder.resolve().name, script, others, str(folder / script.name))
        cases.append(replace(case, location=as_text(f"{location}/{case.name}")) if location else case)
    trusted = all(case.trusted for case in cases)
    return [replace(case, trusted=trusted) for case in sorted(cases, key=lambda case: case.metadata.control)]


def _loose(path: Path) -> Case:
    _check_size(path, path.stat().st_size)
    script = File.of(path.name, path.read_bytes())
    case = make_case(path.stem, script, (), str(path))
    listed = [path.parent / name for name in case.metadata.files]
    for name, file in zip(case.metadata.files, listed, strict=True):
        if Path(name).is_absolute() or ".." in Path(name).parts or not Path(name).parts:
            raise UsageError(f"{path}: `files` lists {name!r}, which is not inside the script's folder")
        if not file.exists():
            raise UsageError(f"{path}: `files` lists {name!r}, which does not exist")
    files = tuple(file for file in _read(path.parent, listed, path.parent) if file.name != script.name)
    return make_case(path.stem, script, files, str(path)) if files else case


def _read(root: Path, starts: Iterable[Path], fence: Path, out: Path | None = None) -> list[File]:
    """The files at or below `starts`, without hidden ones and reports. No link may leave `fence`."""
    paths, size, folders = set(), 0, 0
    pending = list(starts)
    for path in pending:
        if out and path != root and _is_output(path, out):
            continue
        # Not `resolve`, which raises on a loop of links.
        if not Path(os.path.realpath(path)).is_relative_to(fence.resolve()):
            raise UsageError(f"{path} is a link that leaves {root}. Copy the file in.")
        if path.is_dir():
            folders += 1
            pending += [child for child in path.iterdir() if not child.name.startswith((".", "__pycache__"))]
        elif path.is_file():
            paths.add(path)
            size += path.stat().st_size
        if len(paths) > MOST_FILES or folders > MOST_FILES + 1 or size > LARGEST_REPRO:
            raise UsageError(
                f"{root} holds more than a repro may: {MOST_FILES} files or {LARGEST_REPRO // MIB} MiB. "
                "Name the scripts one by one."
            )
    return [File.of(os.path.relpath(path, root), path.read_bytes()) for path in sorted(paths)]


def _is_output(path: Path, out: Path) -> bool:
    """Whether this command or an earlier one writes it."""
    real, written = os.path.realpath(path), os.path.realpath(out)
    if path.name in _OUTPUTS and str(Path(real).parent) == written:
        return True
    return real == written or all((path / name).is_file() for name in ("matrix.json", "matrix.html"))


def _check_size(script: Path, size: int) -> None:
    if size > LARGEST_SCRIPT:
        raise UsageError(f"{script} is larger than {LARGEST_SCRIPT // MIB} MiB, the limit for a script")


def _is_case(path: Path) -> bool:
    return path.suffix == ".py" and not path.name.startswith(("_", "."))


def _has_cases(folder: Path) -> bool:
    return folder.is_dir() and any(map(_is_case, folder.iterdir()))


def _by_number(folder: Path) -> tuple[int, str]:
    return (int(folder.name) if folder.name.isdecimal() else 0, folder.name)
