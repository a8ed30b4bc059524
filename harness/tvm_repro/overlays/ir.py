"""Reads a unit's LLVM IR as a graph of symbols, and writes a part of it."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property

REACHED = "overlay_reached"

_NAME = r'"[^"\n]*"|[-\w$.]+'
SYMBOL = re.compile(rf'c"[^"\n]*"|@({_NAME})')
_COMDAT = re.compile(rf" comdat(?:\(\$(?:{_NAME})\))?(?=[ ,]|$)")
_CONSTRUCTOR = re.compile(rf"i32 \d+, ptr @({_NAME}), ptr")


class Linkage(Enum):
    """Who else may hold or use a definition."""

    LOCAL = "local"
    INLINE = "inline"
    """Each unit that uses it has a copy."""
    STRONG = "strong"


@dataclass(frozen=True)
class Definition:
    """A function or a variable that a unit defines."""

    name: str
    text: str

    @cached_property
    def words(self) -> frozenset[str]:
        """The keywords that come before its name or value."""
        start = self.text[: self.text.index("@")] if self.is_function else self.text.partition(" = ")[2]
        return frozenset(re.split(r'["%\[{<]', start[:200], maxsplit=1)[0].split())

    @property
    def is_function(self) -> bool:
        return self.text.startswith("define")

    @property
    def linkage(self) -> Linkage:
        if self.words & {"internal", "private"}:
            return Linkage.LOCAL
        return Linkage.INLINE if "linkonce_odr" in self.words else Linkage.STRONG

    @property
    def is_shared(self) -> bool:
        """Whether the linker keeps one of several units' copies, as of an inline variable's initialiser."""
        return " comdat" in self.text.partition("\n")[0]

    @property
    def is_mutable(self) -> bool:
        return "global" in self.words

    @cached_property
    def uses(self) -> frozenset[str]:
        return frozenset(SYMBOL.findall(self.text)) - {"", self.name}


class Module:
    """The IR of one unit, as clang prints it without optimising."""

    def __init__(self, text: str) -> None:
        self.definitions: dict[str, Definition] = {}
        self._declarations: dict[str, str] = {}
        self.types: dict[str, str] = {}
        self._rest: list[str] = []
        constructors: list[str] = []
        position = 0
        while position < len(text):
            closing = "\n}\n" if text.startswith("define ", position) else "\n"
            end = text.find(closing, position) % (len(text) + 1) + len(closing)
            piece, position = text[position:end], end
            if piece.startswith("@llvm."):
                constructors += _CONSTRUCTOR.findall(piece) if piece.startswith("@llvm.global_ctors") else []
            elif piece.startswith(("@", "define ", "declare ")) and (found := SYMBOL.search(piece)):
                name = found[1]
                if piece.startswith(("declare ", f"@{name} = extern")):
                    self._declarations[name] = piece
                else:
                    self.definitions[name] = Definition(name, piece)
            elif not piece.startswith((";", "$", "\n")):
                self._rest.append(piece)
                if piece.startswith("%"):
                    name, _, self.types[name] = piece.partition(" = type ")
        self.initialisers = [each for name in constructors for each in self._steps(name)]
        """The functions that run as it loads, in order."""

    def extract(
        self,
        kept: Collection[str],
        initialisers: Sequence[str],
        watched: Collection[str],
        renames: Mapping[str, str],
    ) -> str:
        """IR with only some definitions. Each watched function sets a flag when it is entered."""
        pieces: list[str] = []
        used: set[str] = set()
        for name in sorted(kept):
            definition = self.definitions[name]
            used |= definition.uses
            first, _, rest = definition.text.partition("\n")
            first = _COMDAT.sub("", first.replace(", comdat", " comdat"))
            # The linker decides what to export, and the wheel may export what clang would hide.
            first = first.replace(" hidden ", " ", 1) if "hidden" in definition.words else first
            if name in watched:
                first += f"\n  store volatile i8 1, ptr @{REACHED}"
            pieces.append(f"{first}\n{rest}")
        # Inline assembly can hold text that only looks like a symbol.
        used &= {*self.definitions, *self._declarations}
        pieces += [self._declaration(name) for name in sorted(used.difference(kept))]
        if watched:
            pieces.append(f"@{REACHED} = external global i8\n")
        if initialisers:
            entry = "{ i32, ptr, ptr }"
            entries = ", ".join(f"{entry} {{ i32 65535, ptr @{name}, ptr null }}" for name in initialisers)
            pieces.append(
                f"@llvm.global_ctors = appending global [{len(initialisers)} x {entry}] [{entries}]\n"
            )
        text = "".join([*self._rest, *pieces])
        for name in used.difference(kept).intersection(renames):
            text = re.sub(rf"@{name}\b", f"@{renames[name]}", text)
        return text

    def _steps(self, constructor: str) -> list[str]:
        if constructor not in self.definitions:
            return []
        if constructor.strip('"').startswith("_GLOBAL__sub_I_"):
            called = SYMBOL.findall(self.definitions[constructor].text)[1:]
            return [name for name in called if name in self.definitions]
        return [constructor]

    def _declaration(self, name: str) -> str:
        if name in self._declarations:
            return self._declarations[name]
        definition = self.definitions[name]
        # A call states its own types, so a declaration need not.
        if definition.is_function:
            return f"declare void @{name}()\n"
        return (
            f"@{name} = external {'thread_local ' if 'thread_local' in definition.words else ''}global i8\n"
        )
