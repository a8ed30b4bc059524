"""What a report or its script lacks, and whether the script asks for a GPU."""

import ast
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import PurePosixPath

from tvm_repro.data import table
from tvm_repro.errors import UsageError
from tvm_repro.repros.extraction.scripts import Script

_WRITES = re.compile("save|dump|export|write|tofile")


class Lack(Enum):
    """What keeps a report from being tested."""

    SCRIPT = auto()
    SYNTAX = auto()
    NAMES = auto()
    PARTS = auto()
    """The script has `...` in place of some of its code."""
    FILES = auto()
    ATTACHMENT = auto()
    """It is gone, damaged, too large, or not on GitHub."""
    DOWNLOAD = auto()
    """GitHub could not be reached."""
    CLONE = auto()
    """The report names a test of TVM's, and there is no clone to read it from."""
    TEST = auto()
    """Main no longer has the test that the report names."""
    PACKAGES = auto()
    FAILURE = auto()
    """The report does not say what goes wrong."""


@dataclass(frozen=True)
class Need:
    """Something that is missing, with the names of the files, variables or packages."""

    lack: Lack
    names: tuple[str, ...] = ()


class NoScriptError(UsageError):
    """A report holds nothing to run."""

    def __init__(self, message: str, need: Need) -> None:
        super().__init__(message)
        self.need = need


def names_gpu(script: Script) -> bool:
    gpus = table("issues")["gpus"]
    target = re.compile(rf"({'|'.join(gpus)})($|[:/]| +-)")
    for node in script.nodes():
        match node:
            case ast.Call(ast.Attribute(_, name)) if name in gpus:
                return True
            case ast.Attribute(ast.Name("torch"), "cuda"):
                return True
            case ast.Constant(str(text)) if target.match(text):
                return True
    return False


def unknown_modules(script: Script) -> list[str]:
    """What it imports beyond Python, TVM and TVM's usual companions."""
    facts = table("packages")
    known = {*sys.stdlib_module_names, *facts["companions"], "tvm"}
    known |= {name.replace("-", "_") for name in facts["always"]}
    return sorted({module for part in script.parts for module in part.modules} - known)


def loaded_files(script: Script) -> list[str]:
    """Files that it names and does not seem to write."""
    nodes, endings = script.nodes(), tuple(f".{ending}" for ending in table("issues")["files"])
    pieces = {piece for node in nodes if isinstance(node, ast.JoinedStr) for piece in node.values}
    names = dict.fromkeys(
        node.value
        for node in nodes
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in pieces
        if node.value.endswith(endings) and PurePosixPath(node.value).suffix
        if not re.search(r"\s|://|\*", node.value)
    )
    destinations = list(_destinations(nodes))
    variables = {each.id for tree in destinations for each in ast.walk(tree) if isinstance(each, ast.Name)}
    for node in nodes:
        # What a call returns, such as a loaded model, is no file's name.
        if isinstance(node, ast.Assign) and getattr(node.targets[0], "id", None) in variables:
            destinations += [node.value] if not _calls(node.value, "load|read|open") else []
    written = {
        each.value for tree in destinations for each in ast.walk(tree) if isinstance(each, ast.Constant)
    }
    return [name for name in names if name not in written]


def _destinations(nodes: Sequence[ast.AST]) -> Iterator[ast.expr]:
    """The expressions that may name a file that is written."""
    for call in (node for node in nodes if isinstance(node, ast.Call)):
        texts = [argument.value for argument in call.args if isinstance(argument, ast.Constant)]
        opens = _name_of(call) == "open" and any(text in ("w", "wb", "w+", "a", "x") for text in texts)
        if opens or _WRITES.search(_name_of(call)):
            arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
            if isinstance(call.func, ast.Attribute):
                arguments.append(call.func.value)
            yield from (argument for argument in arguments if not _calls(argument, "load|read"))


def _calls(tree: ast.AST, pattern: str) -> bool:
    return any(isinstance(node, ast.Call) and re.search(pattern, _name_of(node)) for node in ast.walk(tree))


def _name_of(call: ast.Call) -> str:
    return str(getattr(call.func, "attr", None) or getattr(call.func, "id", ""))
