"""Digests of a unit's definitions that stay the same unless the code does something else."""

import hashlib
import re
from collections.abc import Mapping

from tvm_repro.overlays.ir import SYMBOL, Definition, Linkage, Module
from tvm_repro.overlays.sources import reachable

_TYPE = re.compile(r'%(?:"[^"\n]*"|[A-Za-z_][-\w$.]*)')
_NUMBERED = re.compile(r'"?(__cxx_global_|_GLOBAL__sub_I_)')
_FILE_NAME = re.compile(r'c"/[^"]*\.(cc|h)\\00"')
_POSITIONS = (
    # A line's number follows a file's name, or goes to a logger.
    (re.compile(r"(@file, i32 noundef |Log(?:Message|Fatal)\w*\([^\n]*?i32 noundef )\d+"), r"\1"),
    (re.compile(r":\d+:\d+\)"), ")"),
    (re.compile(r' #\d+|, ![\w.]+ !\d+|\[\d+ x i8\] (?=c")'), ""),
)
_UNWINDING = (
    (re.compile(r"\n +to label %(\d+) unwind label %\d+\n\n\1:[^\n]*"), ""),
    (re.compile(r"(?<= )invoke "), "call "),
    (re.compile(r" personality ptr @\w+| +; preds = [^\n]*|, %\d+(?= \])"), ""),
)
_VALUE = re.compile(r"%(\d+)|^(\d+):", re.MULTILINE)


def differences(ours: Module, theirs: Module) -> set[str]:
    """What one version of a unit defines in another way than the other, or alone offers or runs."""
    mine, other = _Fingerprints(ours), _Fingerprints(theirs)
    known = {other.of(name) for name in theirs.initialisers}
    found = set()
    for initialiser in (ours.definitions[name] for name in ours.initialisers if mine.of(name) not in known):
        if not initialiser.is_shared:
            found.add(initialiser.name)
            continue
        # It is an inline variable's. One that a header has newly brought changes nothing by itself.
        common = initialiser.uses & ours.definitions.keys() & theirs.definitions.keys()
        found |= {name for name in common if ours.definitions[name].is_mutable}
    for name, definition in ours.definitions.items():
        if _is_numbered(definition):
            continue
        if name not in theirs.definitions:
            if definition.linkage is Linkage.STRONG:
                found.add(name)
        elif mine.of(name) != other.of(name) and mine.of_usual_paths(name) != other.of_usual_paths(name):
            found.add(name)
    return found


class _Fingerprints:
    """They depend on no numbering of strings, types or lines."""

    def __init__(self, module: Module) -> None:
        self._definitions = module.definitions
        self._types: Mapping[str, str] = module.types
        self._known: dict[str, str] = {}

    def of(self, name: str) -> str:
        if name not in self._known:
            self._known[name] = "recursive"
            self._known[name] = self._digest(name, self._definitions[name].text)
        return self._known[name]

    def of_usual_paths(self, name: str) -> str:
        """Without clean-ups after exceptions, which clang drops if it has already seen that none can come."""
        definition = self._definitions[name]
        if not definition.is_function or "@__cxa_begin_catch" in definition.text:
            return self.of(name)
        return self._digest(name, _without_unwinding(definition.text))

    def _digest(self, name: str, text: str) -> str:
        text = _TYPE.sub(self._structure, SYMBOL.sub(lambda use: self._symbol(use, name), text))
        for pattern, replacement in _POSITIONS:
            text = pattern.sub(replacement, text)
        return hashlib.sha256(text.encode()).hexdigest()[:32]

    def _symbol(self, use: re.Match[str], user: str) -> str:
        if use[1] == user:
            return "@self"
        if (used := self._definitions.get(use[1])) and _is_numbered(used):
            return "@file" if _FILE_NAME.search(used.text) else self.of(used.name)
        return use[0]

    def _structure(self, use: re.Match[str]) -> str:
        name = use[0]
        if name not in self._known and name in self._types:
            self._known[name] = "recursive"
            self._known[name] = self._digest(name, self._types[name])
        return self._known.get(name, name)


def _is_numbered(definition: Definition) -> bool:
    """Whether its name says only how many came before it."""
    return "private" in definition.words or bool(_NUMBERED.match(definition.name))


def _without_unwinding(text: str) -> str:
    for pattern, replacement in _UNWINDING:
        text = pattern.sub(replacement, text)
    entry, *rest = text.removesuffix("\n}\n").split("\n\n")
    blocks = {"": entry} | {block.partition(":")[0]: block for block in rest}
    usual = reachable([""], lambda label: re.findall(r"label %(\d+)", blocks.get(label, "")))
    text = "\n".join(block for label, block in blocks.items() if label in usual)
    used = set(re.findall(r"(?<!\n  )%\d+", text))
    text = re.sub(r"\n  (%\d+) = alloca [^\n]*", lambda line: line[0] if line[1] in used else "", text)
    numbers: dict[str, int] = {}
    return _VALUE.sub(lambda value: f"%{numbers.setdefault(value[1] or value[2], len(numbers))}", text)
