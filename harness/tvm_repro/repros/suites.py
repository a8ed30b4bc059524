"""Makes cases of the pytest tests of a repository, each with the files and packages that it needs."""

import ast
import difflib
import posixpath
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from importlib.util import decode_source
from itertools import filterfalse
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from tvm_repro.errors import UsageError
from tvm_repro.repros import imports
from tvm_repro.repros.case import LARGEST_REPRO, LARGEST_SCRIPT, MOST_FILES, Case, File, Node, as_text, parse
from tvm_repro.repros.outline import Outline, Statement, merged
from tvm_repro.repros.trees import DiskTree, GitTree, Tree
from tvm_repro.settings import MIB

if TYPE_CHECKING:
    from tvm_repro.history.repository import History

_PYTEST_SETTINGS = ("pytest.ini", "pyproject.toml")
_IN_EACH_FOLDER = ("conftest.py", "__init__.py")


def is_test_file(path: str) -> bool:
    """By its name, as pytest decides."""
    name = posixpath.basename(path)
    return name.endswith("_test.py") or (name.startswith("test_") and name.endswith(".py"))


@dataclass(frozen=True)
class _Module:
    """A Python file, parsed."""

    file: File
    outline: Outline
    leading_imports: tuple[str, ...]


class Suite:
    """The tests of one tree. It reads and parses each file once."""

    def __init__(self, tree: Tree, prefix: str, rev: str | None = None, trusted: bool = True) -> None:
        """`prefix` is what a user types before a path."""
        self.tree = tree
        self._prefix, self._rev, self._trusted = prefix, rev, trusted
        self._files: dict[str, File] = {}
        self._modules: dict[str, _Module] = {}
        self._mentions: dict[tuple[str, range], list[str]] = {}

    @classmethod
    def at(cls, history: "History", tree: str, trusted: bool = True, label: str | None = None) -> "Suite":
        """`tree` is a commit or a tree, and `label` what a user calls it."""
        return cls(GitTree(history.git, tree), f"{label or tree}:", tree, trusted)

    @classmethod
    def on_disk(cls, root: Path) -> "Suite":
        here, root = Path.cwd(), root.resolve()
        if root == here:
            return cls(DiskTree(root), "")
        return cls(DiskTree(root), f"{root.relative_to(here) if root.is_relative_to(here) else root}/")

    def test_files(self, folder: str = "tests/python") -> list[str]:
        return list(filter(is_test_file, self.tree.below(folder)))

    def names(self, path: str) -> list[str]:
        """The test functions of a file. It has none if it does not exist."""
        return list(self._module(path).outline.tests) if self.tree.has(path) else []

    def cases(self, path: str, nodes: Iterable[str] | None = None) -> list[Case]:
        """A case for each test that the node ids, without the path, choose. None chooses all."""
        if not self.tree.has(path):
            raise UsageError(f"there is no file {self._prefix}{path}")
        names = self.names(path)
        if nodes is None:
            return [self._case(path, name, name) for name in names]
        return [self._case(path, *pair) for node in nodes for pair in self._chosen(path, names, node)]

    def _chosen(self, path: str, names: Sequence[str], node: str) -> list[tuple[str, str]]:
        """Pairs of a name in the outline and a node id."""
        if inside := [(name, name) for name in names if covers(node, name)]:
            return inside
        if around := [(name, node) for name in names if covers(name, node)]:
            return around
        close = difflib.get_close_matches(node.partition("[")[0], names, n=3)
        advice = f" The nearest: {', '.join(close)}." if close else ""
        raise UsageError(f"{self._prefix}{path} has no test {node!r}.{advice}")

    def _case(self, path: str, name: str, node: str) -> Case:
        module = self._module(path)
        function, statements = module.outline.tests[name], module.outline.needed(name)
        source = module.outline.source(statements)
        files, modules = self._surroundings(path, statements)
        text, path = module.outline.text(function.lines), as_text(path)
        return Case(
            path,
            File.of(path, source.encode()),
            files,
            as_text(f"{self._prefix}{path}::{node}"),
            source,
            requirements=tuple(sorted(imports.companions(modules))),
            preload=tuple(dict.fromkeys(["pytest", *module.leading_imports])),
            checks=True,
            trusted=self._trusted,
            test=Node(path, node, self._rev, module.file.digest, text, function.parametrised or node != name),
        )

    def _surroundings(self, path: str, statements: list[Statement]) -> tuple[tuple[File, ...], set[str]]:
        """The other files that a test sees, and every module that it or they import."""
        standing = [posixpath.join(folder, name) for folder in _folders(path) for name in _IN_EACH_FOLDER]
        pending = [path, *filter(self.tree.has, (*_PYTEST_SETTINGS, *standing))]
        modules: set[str] = set()
        seen, size = set(pending), 0
        for each in pending:
            size += len(self._file(each).data)
            if len(pending) > MOST_FILES or size > LARGEST_REPRO:
                raise UsageError(
                    f"{self._prefix}{path} uses more than a case may: "
                    f"{MOST_FILES} files or {LARGEST_REPRO // MIB} MiB"
                )
            for statement in statements if each == path else self._statements(each):
                modules |= statement.modules
                new = [found for found in self._mentioned(each, statement) if found not in seen]
                seen.update(new)
                pending += new
        return tuple(map(self._file, sorted(seen - {path}))), modules

    def _statements(self, path: str) -> list[Statement]:
        try:
            return self._module(path).outline.needed() if path.endswith(".py") else []
        except UsageError:  # The run reports it, if the file is ever imported.
            return []

    def _mentioned(self, path: str, statement: Statement) -> list[str]:
        """The files of the tree that a statement imports or names."""
        if (path, statement.lines) not in self._mentions:
            found = [file for module in statement.modules for file in _module_files(path, module)]
            for text in statement.texts:
                named = posixpath.normpath(posixpath.join(posixpath.dirname(path), text))
                # Not a folder that the file itself is in, as "" and ".." are.
                if not named.startswith(("/", "..")) and named != "." and not path.startswith(f"{named}/"):
                    # The folders that a conftest.py names are those of other tests.
                    inside = [] if path.endswith("conftest.py") else self.tree.below(named)
                    found += filterfalse(is_test_file, [named, *inside])
                if "pytest_plugins" in statement.words:
                    found += _module_files(path, text)
            self._mentions[path, statement.lines] = sorted(set(filter(self.tree.has, found)))
        return self._mentions[path, statement.lines]

    def _file(self, path: str) -> File:
        if path not in self._files:
            self._files[path] = File.of(path, self.tree.read(path, LARGEST_REPRO + 1))
        return self._files[path]

    def _module(self, path: str) -> _Module:
        if path not in self._modules:
            file, shown = self._file(path), f"{self._prefix}{path}"
            if len(file.data) > LARGEST_SCRIPT:
                raise UsageError(
                    f"{shown} is larger than {LARGEST_SCRIPT // MIB} MiB, the limit for a script"
                )
            try:
                source = decode_source(file.data)
                tree = parse(source)
            except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
                raise UsageError(f"{shown} does not collect, since it is not valid Python: {error}") from None
            self._modules[path] = _Module(file, Outline(source, tree), self._leading_imports(path, tree))
        return self._modules[path]

    def _leading_imports(self, path: str, tree: ast.Module) -> tuple[str, ...]:
        tops = {module.partition(".")[0] for node in tree.body for module in imports.modules_of(node)}
        local = [top for top in tops if any(map(self.tree.has, _module_files(path, top)))]
        return imports.leading_imports(tree, local)


def covers(outer: str, node: str) -> bool:
    """Whether a node id is `outer`, a test of that class, or a parameter of that function."""
    return node == outer or node.startswith((f"{outer}::", f"{outer}["))


def with_node(case: Case, node: str) -> Case:
    """One of the tests that pytest makes of a case's function or class."""
    assert case.test
    location = case.location.removesuffix(case.test.node) + node
    return replace(case, location=location, test=replace(case.test, node=node))


def together(cases: Sequence[Case]) -> Case:
    """The case that collects several tests of one file, and runs none."""
    first = with_node(cases[0], "")
    source = merged(list({case.source for case in cases}))
    files = {file.name: file for case in cases for file in case.files}
    script = File.of(first.script.name, source.encode())
    return replace(first, script=script, source=source, files=tuple(files[name] for name in sorted(files)))


def _folders(path: str) -> list[str]:
    """Those that hold a path, the nearest first. The root is the empty one."""
    return ["" if folder.name == "" else str(folder) for folder in PurePosixPath(path).parents]


def _module_files(importer: str, module: str) -> Iterator[str]:
    """Where a module may be. pytest puts folders of tests and of conftest.py files on the import path."""
    parts = module.lstrip(".").split(".")
    dots = len(module) - len(module.lstrip("."))
    for folder in _folders(importer)[dots - 1 : dots] if dots else _folders(importer):
        for count in range(1, len(parts) + 1):
            stem = posixpath.join(folder, *parts[:count])
            yield from (f"{stem}.py", f"{stem}/__init__.py")
