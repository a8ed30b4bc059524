"""Reads a pytest file without running it: which tests it has, and which lines each of them needs."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from tvm_repro.repros import imports

_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
# Parsing TVMScript only defines a name, so an unused definition can go. Other decorators may register things.
_TVMSCRIPT = re.compile(r"[\w.]+\.(prim_func|ir_module|function)\b")
_CALLED_BY_NAME = re.compile(r"pytest_|set_?up|tear_?down|__", re.IGNORECASE)
_LOOKS_UP_NAMES = re.compile(r"\bglobals\(\)|\bsys\.modules\[__name__\]")


@dataclass(frozen=True)
class Statement:
    """One statement at the top level of a file."""

    lines: range
    """Counted from 0, with its decorators."""
    optional: str | None
    """The name that it defines, if it can be left out where nothing mentions that name."""
    words: frozenset[str]
    modules: frozenset[str]
    """What it imports. A relative import keeps its dots."""
    texts: frozenset[str]
    """Its short strings, any of which may name a file."""


@dataclass(frozen=True)
class Function:
    """A test function, or a class whose tests only pytest can list."""

    lines: range
    parametrised: bool


class Outline:
    """The top-level statements and the tests of one file."""

    def __init__(self, source: str, tree: ast.Module) -> None:
        self._lines = source.split("\n")
        self._whole = bool(_LOOKS_UP_NAMES.search(source))
        self._statements = [self._statement(node) for node in tree.body]
        self._defining: dict[str | None, list[Statement]] = defaultdict(list)
        for statement in self._statements:
            self._defining[statement.optional].append(statement)
        self.tests = dict(_tests(tree.body))
        """By node id, without the path and the parameters."""

    def needed(self, test: str | None = None) -> list[Statement]:
        """What always runs, the test, and all that they mention. With None, everything."""
        if test is None or self._whole:
            return self._statements
        reached: set[str | None] = {None, test.partition("::")[0]}
        found = [statement for name in reached for statement in self._defining.get(name, ())]
        for statement in found:
            for name in (self._defining.keys() & statement.words) - reached:
                reached.add(name)
                found += self._defining[name]
        return found

    def source(self, statements: Iterable[Statement]) -> str:
        """The file with all else left blank, so that every line keeps its number."""
        lines = [""] * len(self._lines)
        for statement in statements:
            span = slice(statement.lines.start, statement.lines.stop)
            lines[span] = self._lines[span]
        return "\n".join(lines).rstrip("\n") + "\n"

    def text(self, lines: range) -> str:
        return "\n".join(self._lines[lines.start : lines.stop])

    def _statement(self, node: ast.stmt) -> Statement:
        modules, texts = set(), set()
        for child in ast.walk(node):
            if isinstance(child, ast.Constant):
                if isinstance(child.value, str) and len(child.value) < 200:
                    texts.add(child.value)
            elif isinstance(child, ast.Import | ast.ImportFrom | ast.Call):
                modules.update(imports.possible_modules(child))
        lines = _lines(node)
        words = frozenset(re.findall(r"\w+", self.text(lines)))
        return Statement(lines, _optional(node), words, frozenset(modules), frozenset(texts))


def merged(sources: Sequence[str]) -> str:
    """One file with the lines of several that `Outline.source` cut from the same file."""
    lines: dict[int, str] = {}
    for source in sources:
        lines.update((number, line) for number, line in enumerate(source.split("\n")) if line)
    return "".join(f"{lines.get(number, '')}\n" for number in range(max(lines, default=0) + 1))


def _lines(node: ast.stmt) -> range:
    first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
    return range(first - 1, node.end_lineno or node.lineno)


def _optional(node: ast.stmt) -> str | None:
    if not isinstance(node, _Definition) or _CALLED_BY_NAME.match(node.name):
        return None
    if _is_test(node):
        return node.name
    if not node.decorator_list:
        return None if isinstance(node, ast.ClassDef) else node.name
    return node.name if all(_TVMSCRIPT.match(ast.unparse(each)) for each in node.decorator_list) else None


def _is_test(node: _Definition) -> bool:
    decorators = [ast.unparse(each).partition("(")[0] for each in node.decorator_list]
    if any(name.endswith("fixture") or _TVMSCRIPT.match(name) for name in decorators):
        return False
    if isinstance(node, ast.ClassDef):
        return node.name.startswith("Test") or any("TestCase" in ast.unparse(base) for base in node.bases)
    return node.name.startswith("test")


def _tests(body: Sequence[ast.AST], prefix: str = "") -> Iterator[tuple[str, Function]]:
    for node in body:
        if isinstance(node, ast.If | ast.Try | ast.With | ast.ExceptHandler):
            yield from _tests(list(ast.iter_child_nodes(node)), prefix)
        elif isinstance(node, _Definition) and _is_test(node):
            if not isinstance(node, ast.ClassDef):
                arguments = {each.arg for each in (*node.args.args, *node.args.kwonlyargs)} - {"self"}
                yield prefix + node.name, Function(_lines(node), bool(arguments))
            elif node.bases:
                yield prefix + node.name, Function(_lines(node), parametrised=True)
            else:
                yield from _tests(node.body, f"{prefix}{node.name}::")
