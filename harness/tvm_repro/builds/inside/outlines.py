"""What a unit's own text defines, read from the lines that begin in its first column."""

import re
from dataclasses import dataclass

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_MACRO = re.compile(r"^[ \t]*#[ \t]*(?:define|undef)[ \t]+(\w+)", re.MULTILINE)
_SHADOW = re.compile(r"^namespace \w+ \{\s*namespace (?:llvm|std) \{", re.MULTILINE)
_INCLUDE = re.compile(r"^[ \t]*#[ \t]*include", re.MULTILINE)
_DEFINITION = re.compile(
    r"^(?:(?:class|struct|union|enum(?: class| struct)?) (\w+)\b(?!::|;|<)"
    r"|using (\w+) ="
    r"|(?!using |namespace |template |return )(?:[\w:]+(?:<.*>)?[&*]* +)+(\w+)(?:\(| =|\[|;|\{)"
    # A function's name, on the line after its type.
    r"|([A-Z][a-z]\w*)\()",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Outline:
    """Enough of a unit to choose its group. The compiler finds whatever this misses."""

    names: frozenset[str]
    macros: tuple[str, ...]
    configures: bool
    """It sets a macro before an `#include`, which does nothing to a header that is already read."""
    shadows: bool
    """It opens a namespace such as `tvm::codegen::llvm`, and so hides the real one from later units."""


def outline_of(data: bytes) -> Outline:
    text = _COMMENT.sub(" ", data.decode("utf-8-sig", "replace"))
    names = frozenset("".join(groups) for groups in _DEFINITION.findall(text))
    first = _MACRO.search(text)
    configures = bool(first and _INCLUDE.search(text, first.end()))
    return Outline(names, tuple(sorted(set(_MACRO.findall(text)))), configures, bool(_SHADOW.search(text)))
