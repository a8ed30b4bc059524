"""A case: one script or test, with all that it sees."""

import ast
import hashlib
import os
import warnings
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.util import decode_source
from pathlib import PurePath

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from tvm_repro.data import table
from tvm_repro.errors import UsageError
from tvm_repro.repros import imports
from tvm_repro.repros.metadata import Metadata, read_header
from tvm_repro.settings import MIB

LARGEST_SCRIPT = 2 * MIB
LARGEST_REPRO = 256 * MIB
MOST_FILES = 2000
_LONGEST_PARSED = 128 << 10


@dataclass(frozen=True)
class File:
    """A file that a case sees."""

    name: str
    """Its path from the script's folder, or for a test from the root of its repository."""
    data: bytes = field(repr=False, compare=False)
    digest: str

    @classmethod
    def of(cls, name: str, data: bytes) -> "File":
        return cls(as_text(name), data, hashlib.sha256(data).hexdigest())


@dataclass(frozen=True)
class Node:
    """Which test of a pytest file a case is."""

    path: str
    """The file, from the root of its repository."""
    node: str
    """What follows the path in pytest's node id. When it is empty, the run only lists the file's tests."""
    rev: str | None = None
    """The commit or tree that it was read from. None means the disk."""
    file_digest: str = ""
    """That of the whole file. Tests with the same one can be collected together."""
    text: str = field(default="", repr=False)
    """Its own definition, with its decorators."""
    parametrised: bool = False
    """Whether pytest may make several tests of it."""

    @property
    def function(self) -> str:
        return self.node.partition("[")[0]

    @property
    def id(self) -> str:
        return f"{self.path}::{self.node}"


@dataclass(frozen=True)
class Case:
    """One row of a matrix: a script, or one test of a pytest file."""

    repro: str
    script: File
    """For a test, its file with the lines that it does not need left blank."""
    files: tuple[File, ...]
    """The other files that it sees."""
    location: str
    """What to type to run it."""
    source: str = field(repr=False)
    metadata: Metadata = field(default_factory=Metadata)
    requirements: tuple[str, ...] = ()
    preload: tuple[str, ...] = ()
    checks: bool = False
    """Whether it has an assertion or the like."""
    defect: str | None = None
    """Why it cannot run on any TVM."""
    trusted: bool = True
    """False when it, or a script that it sees, was imported."""
    uncalled: str | None = None
    """A function that it defines, if it does nothing else."""
    test: Node | None = None

    @property
    def name(self) -> str:
        return self.test.node if self.test else PurePath(self.script.name).stem

    @property
    def digests(self) -> list[tuple[str, str]]:
        """The name and digest of every file that it sees, and which test it is."""
        digests = [(file.name, file.digest) for file in (self.script, *self.files)]
        return [*digests, ("::", self.test.node)] if self.test else digests

    def __str__(self) -> str:
        if self.test:
            return f"{self.repro}::{self.name}"
        return self.name if self.name == self.repro else f"{self.repro}/{self.name}"


def make_case(repro: str, script: File, files: tuple[File, ...] = (), location: str = "") -> Case:
    repro, location = as_text(repro), as_text(location or script.name)
    try:
        source = decode_source(script.data)
    except (SyntaxError, UnicodeError):
        return Case(repro, script, files, location, "", defect="the script is not UTF-8 text")
    header = read_header(source, location)
    metadata = header.tool.tvm_repro
    trusted = not metadata.imported
    try:
        tree = _read_tree(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        detail = f"line {error.lineno}: {error.msg}" if isinstance(error, SyntaxError) else str(error)
        defect = f"the script has a syntax error: {detail}"
        return Case(repro, script, files, location, source, metadata, defect=defect, trusted=trusted)
    siblings = {PurePath(file.name).stem: file for file in files if file.name.endswith(".py")}
    trees = [tree]
    modules = set()
    for each in trees:
        for module in (module for node in ast.walk(each) for module in imports.possible_modules(node)):
            modules.add(module)
            if sibling := siblings.pop(module.partition(".")[0], None):
                with suppress(SyntaxError, ValueError):  # The run reports it.
                    trees.append(_read_tree(decode_source(sibling.data)))
    stated = {name: str(line) for line in header.dependencies if (name := _package(line, location))}
    return Case(
        repro,
        script,
        files,
        location,
        source,
        metadata,
        requirements=tuple(sorted({*stated.values(), *(imports.companions(modules) - set(stated))})),
        preload=imports.leading_imports(
            tree, (PurePath(file.name).parts[0].removesuffix(".py") for file in files)
        ),
        checks=any(map(imports.has_check, trees)),
        defect=None if source.strip() else "the script is empty",
        trusted=trusted,
        uncalled=imports.uncalled(tree),
    )


def as_text(name: str) -> str:
    """A file's name, with any bytes that are not UTF-8 written as escapes, so that it can be stored."""
    return os.fsencode(name).decode("utf-8", "backslashreplace")


def package_name(requirement: str) -> str:
    return canonicalize_name(Requirement(requirement).name)


def parse(source: str | bytes) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        tree = ast.parse(source)
        # Some syntax errors, such as a stray `return`, show only here.
        compile(tree, "<script>", "exec", dont_inherit=True)
    return tree


def _read_tree(source: str) -> ast.Module:
    """A tree takes up to 600 times the memory of its text, so a large script is only skimmed."""
    return parse(source if len(source) <= _LONGEST_PARSED else imports.skimmed(source))


def _package(line: str, location: str) -> str | None:
    """The package that a dependency names, unless it is TVM itself."""
    try:
        if Requirement(line).url:
            raise UsageError(f"{location}: the dependency {line!r} is a URL; name a package of the index")
    except InvalidRequirement:
        raise UsageError(f"{location} has bad metadata: {line!r} is not a requirement") from None
    name = package_name(line)
    return None if name in table("packages")["tvm"] else name
