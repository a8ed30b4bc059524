"""Which release of TVM was the last to have a name that a script misses, read from the clone's tags."""

import re
from collections.abc import Mapping

from packaging.version import Version

from tvm_repro.history.repository import History
from tvm_repro.triage.model import Removal, Run
from tvm_repro.verdicts.verdict import Verdict

_MISSING = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        r"module '(?P<module>tvm(?:\.\w+)*)' has no attribute '(?P<name>\w+)'",
        r"cannot import name '(?P<name>\w+)' from '(?P<module>tvm(?:\.\w+)*)'",
        r"No module named '(?P<module>tvm(?:\.\w+)*)\.(?P<name>\w+)'",
    )
]


def removal_in(run: Run, history: History, tags: Mapping[Version, str]) -> Removal | None:
    """None unless the name was gone before the release of this run, which must be the oldest wheel tried."""
    found = next(filter(None, (pattern.search(run.cell.reason or "") for pattern in _MISSING)), None)
    if not found or run.cell.verdict is not Verdict.INCOMPATIBLE:
        return None
    for version in sorted((each for each in tags if not each.is_prerelease), reverse=True):
        if _has(history, tags[version], found["module"], found["name"]):
            # A wheel that has it only wants an import.
            gone = version.release[:2] < Version(run.cell.tvm).release[:2]
            return Removal(f"{found['module']}.{found['name']}", str(version)) if gone else None
    return None


def _has(history: History, commit: str, module: str, name: str) -> bool:
    path = f"python/{module.replace('.', '/')}"
    if any(history.text(commit, f"{path}/{name}{ending}") is not None for ending in (".py", "/__init__.py")):
        return True
    text = history.text(commit, f"{path}/__init__.py") or history.text(commit, f"{path}.py") or ""
    imported = "\n".join(re.findall(r"^from \S+ import (\([^)]*\)|[^#\n]*)", text, re.MULTILINE))
    defined = rf"^((def|class) {name}[(:]|{name} =)"
    if re.search(rf"\b{name}\b", imported) or re.search(defined, text, re.MULTILINE):
        return True
    return "*" in imported and bool(history.grep(commit, [defined], [path], regex=True))
