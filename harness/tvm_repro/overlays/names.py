"""Reads from a mangled symbol the name under which the source declares it."""

import re
from dataclasses import dataclass

_START = re.compile(r"_Z(?:Th\w+?_|Tv\w+?_\w+?_|GV|T[HW])?Z*(?P<table>T[VIST])?(?P<nested>N[rVKRO]*)?L?")
_PART = re.compile(r"L?(?P<tag>B?)(?P<length>\d+)")


@dataclass(frozen=True)
class Name:
    """A function, variable or class, named as `outline.Item` names it."""

    scopes: tuple[str, ...]
    name: str
    whole_class: bool = False
    """It is a table or a member of a template, of which only the class's name is known."""

    @property
    def scope(self) -> str:
        return self.scopes[-1] if self.scopes else ""

    @property
    def is_tvms(self) -> bool:
        """Whether TVM's own source defines it, and not tvm-ffi or the standard library."""
        return self.scopes[:1] == ("tvm",) and self.scopes[:2] != ("tvm", "ffi")

    def __str__(self) -> str:
        return "::".join([*self.scopes, self.name])


def name_of(symbol: str) -> Name:
    """For something local to a function, the function's name."""
    start = _START.match(symbol := symbol.strip('"'))
    if not start:
        return Name((), symbol)
    parts, position = [], start.end()
    while part := _PART.match(symbol, position):
        position = part.end() + int(part["length"])
        if not part["tag"]:
            parts.append(symbol[part.end() : position])
        if not start["nested"]:
            return Name((), parts[0] if parts else symbol, bool(start["table"]))
    following = symbol[position : position + 1]
    if not parts:
        return Name(("std",), symbol) if following == "S" else Name((), "operator")
    if following == "C":
        parts.append(parts[-1])
    elif following == "D":
        parts.append("~")
    elif following.islower():
        parts.append("operator")
    return Name(tuple(parts[:-1]), parts[-1], bool(start["table"]) or following == "I")
