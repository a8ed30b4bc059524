"""A script's text, cut by the positions of its syntax tree so that all else stays as it was typed."""

import ast
import builtins
import re
import warnings
from collections.abc import Iterable
from itertools import accumulate
from typing import NamedTuple

Node = ast.stmt | ast.expr | ast.arg | ast.alias | ast.keyword
_REST_OF_LINE = re.compile(rb"[ \t]*;?[ \t]*(#.*)?(\n|\Z)")
_SEPARATOR = re.compile(rb"([ \t]*;[ \t]*)?")


class Cut(NamedTuple):
    """A stretch of a script, and what takes its place."""

    start: int
    end: int
    new: bytes = b""


class Source:
    """A script's text and tree, from which cuts are made."""

    def __init__(self, text: str) -> None:
        self.data = text.encode()
        self.tree = _parse(text)
        self.starts = [0, *accumulate(len(line) + 1 for line in self.data.split(b"\n"))]
        """The offset of each line."""
        self._unbound = _unbound(self.tree)

    def start(self, node: Node) -> int:
        return self.starts[node.lineno - 1] + node.col_offset

    def end(self, node: Node) -> int:
        return self.starts[(node.end_lineno or node.lineno) - 1] + (node.end_col_offset or 0)

    def removal(self, node: ast.stmt) -> Cut:
        """Takes its whole lines, unless it shares them."""
        line = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
        first = not self.data[self.starts[node.lineno - 1] : self.start(node)].strip()
        if first and (rest := _REST_OF_LINE.match(self.data, self.end(node))):
            return Cut(self.starts[line - 1], rest.end())
        separator = _SEPARATOR.match(self.data, self.end(node))
        return Cut(self.start(node), separator.end() if separator else self.end(node))

    def without(self, cuts: Iterable[Cut]) -> str | None:
        """None if the result does not parse, or uses a name that it no longer defines."""
        pieces, done = [], 0
        for cut in sorted(cuts, key=lambda cut: (cut.start, -cut.end)):
            if cut.start >= done:
                pieces += [self.data[done : cut.start], cut.new]
                done = cut.end
        text = b"".join([*pieces, self.data[done:]]).decode()
        try:
            return text if _unbound(_parse(text)) <= self._unbound else None
        except SyntaxError:
            return None


def as_utf8(source: str) -> str:
    """Without a declaration of another encoding, since the result is saved as UTF-8."""
    return re.sub(r"\A((?:[ \t]*(?:#.*)?\n)??)[ \t]*#.*coding[:=].*\n", r"\1", source)


def code_lines(source: str) -> int:
    return sum(1 for line in source.split("\n") if line.strip() and not line.lstrip().startswith("#"))


def _parse(text: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(text)


def _unbound(tree: ast.Module) -> set[str]:
    used, bound = set[str](), set(vars(builtins))
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            (used if isinstance(node.ctx, ast.Load) else bound).add(node.id)
        elif isinstance(node, ast.alias):
            bound.add((node.asname or node.name).partition(".")[0])
        elif isinstance(node, ast.arg):
            bound.add(node.arg)
        elif isinstance(name := getattr(node, "name", None), str):
            bound.add(name)
    return used - bound
