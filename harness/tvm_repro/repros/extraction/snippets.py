"""Finds the Python in a block, and what it defines and needs."""

import ast
import builtins
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile

from tvm_repro.agent import TVM_PACKAGES
from tvm_repro.data import table
from tvm_repro.repros.extraction import forms
from tvm_repro.repros.extraction.blocks import Block
from tvm_repro.repros.imports import modules_of

_GIVEN = {*dir(builtins), "__file__"}
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


@dataclass(frozen=True)
class Snippet:
    """A piece of a report that is Python."""

    position: int
    """Of its block."""
    source: str
    tree: ast.Module
    tagged: bool = False
    """Whether its block says that it is Python."""

    @cached_property
    def modules(self) -> set[str]:
        """The top-level modules that it imports. Parts of TVM, such as `tvm_ffi`, count as `tvm`."""
        names = {module.partition(".")[0] for node in ast.walk(self.tree) for module in modules_of(node)}
        return {"tvm" if name in TVM_PACKAGES else name for name in names}

    @cached_property
    def acts(self) -> bool:
        """Whether it does more than import and define."""
        steps = (step for step in self.tree.body if not isinstance(step, _DEFINITIONS))
        # Arithmetic on TVM's expressions is a call too, but is also how TVM prints them.
        doings = (ast.Call, ast.Assert, ast.For, ast.While, *([ast.BinOp] if self.tagged else []))
        return any(isinstance(node, doings) for step in steps for node in ast.walk(step))

    @cached_property
    def only_imports(self) -> bool:
        return all(isinstance(step, ast.Import | ast.ImportFrom) for step in self.tree.body)

    @cached_property
    def defines(self) -> set[str]:
        """What a later block could use."""
        return {
            name
            for step in self.tree.body
            for name in ({step.name} if isinstance(step, _DEFINITIONS) else _bound(step))
        }

    @cached_property
    def changes(self) -> set[str]:
        """The objects whose methods it calls for their effect, or into which it stores."""
        values = (step.value for step in self.tree.body if isinstance(step, ast.Expr))
        steps = [value.func for value in values if isinstance(value, ast.Call)]
        steps += [
            target for step in self.tree.body if isinstance(step, ast.Assign) for target in step.targets
        ]
        owners = (step.value for step in steps if isinstance(step, ast.Attribute | ast.Subscript))
        return {owner.id for owner in owners if isinstance(owner, ast.Name)} - set(table("issues")["imports"])

    @cached_property
    def is_abridged(self) -> bool:
        """Whether `...` stands for a statement or a value."""
        values = (step.value for step in self.tree.body if isinstance(step, ast.Expr | ast.Assign))
        return any(isinstance(value, ast.Constant) and value.value is ... for value in values)

    @cached_property
    def shows_installation(self) -> bool:
        """Whether all that it does is to print TVM's version or place."""
        steps = [step for step in self.tree.body if not modules_of(step)]
        return bool(steps) and all(isinstance(step, ast.Expr) and _about_installation(step) for step in steps)

    @cached_property
    def imported(self) -> set[str]:
        return {name for step in self.tree.body if modules_of(step) for name in _bound(step)}

    @cached_property
    def needs(self) -> set[str]:
        """The names that it uses without defining them."""
        anywhere = _bound(self.tree)
        if "*" in anywhere:
            return set()
        needs, so_far = _loaded(self.tree) - anywhere, set[str]()
        for step in self.tree.body:
            if isinstance(step, ast.Assign):
                # As in `mod = transform(mod)`.
                needs |= (_loaded(step.value) & _bound(step)) - _bound(step.value) - so_far
            so_far |= _bound(step)
        return needs - _GIVEN


@dataclass(frozen=True)
class Broken:
    """A script that cannot be read."""

    position: int
    why: str


def find(position: int, block: Block) -> list[Snippet | Broken]:
    found = filter(None, (_read(position, lines) for lines in forms.candidates(block)))
    tagged = block.language in ("python", "python3", "py") and not block.heading.startswith("actual")
    return [replace(each, tagged=tagged) if isinstance(each, Snippet) else each for each in found]


def find_inline(blocks: Sequence[Block]) -> list[Snippet]:
    """Steps that the prose gives as inline code."""
    prose = ((position, block) for position, block in enumerate(blocks) if not block.fenced)
    found = (_read(position, forms.inline_steps(block.text)) for position, block in prose)
    return [each for each in found if isinstance(each, Snippet)]


def _read(position: int, lines: list[str]) -> Snippet | Broken | None:
    source = "\n".join(lines)
    try:
        return _parsed(position, source)
    except SyntaxError as error:
        at = (error.lineno or 1) - 1
        rest = list(takewhile(lambda line: not forms.OUTPUT.match(line), lines[at:]))
        # Words after a script may go. Code may not: half a script would pass for the wrong reason.
        is_code = any(forms.CODE.match(line[: forms.LOOKED_AT]) for line in rest)
        if at and not is_code and not (rest and rest[0][:1].isspace()):
            try:
                return _parsed(position, "\n".join(lines[:at]))
            except SyntaxError:
                pass
        if not any(forms.IMPORT.match(line) and "tvm" in line for line in lines) or forms.OUTPUT.match(
            source
        ):
            return None
        if isinstance(error, IndentationError) and error.msg.startswith("expected an indented block"):
            why = f"has lost its indentation at line {at + 1}, as copies from mail do; use the issue itself"
            return Broken(position, why)
        return Broken(position, f"has a syntax error at line {at + 1}: {error.msg}")


def _parsed(position: int, source: str) -> Snippet | None:
    tree = forms.parse(source)
    # A last word of thanks, or `Error: something`, is Python too.
    lines = source.split("\n")
    while tree.body and _is_words(tree.body[-1]):
        del lines[tree.body.pop().lineno - 1 :]
    return Snippet(position, "\n".join(lines).strip("\n").rstrip(), tree) if tree.body else None


def _about_installation(step: ast.stmt) -> bool:
    names = ("__version__", "__file__", "__path__", "libinfo", "describe")
    return any(isinstance(node, ast.Attribute) and node.attr in names for node in ast.walk(step))


def _is_words(step: ast.stmt) -> bool:
    bare = isinstance(step, ast.Expr) and isinstance(step.value, ast.Name)
    return not step.col_offset and (bare or (isinstance(step, ast.AnnAssign) and not step.value))


def _loaded(tree: ast.AST) -> set[str]:
    return {
        node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)
    }


def _bound(tree: ast.AST) -> set[str]:
    names = set()
    for node in ast.walk(tree):
        match node:
            case ast.Name(name, ast.Store()) | ast.arg(name):
                names.add(name)
            case ast.alias():
                names.add(node.asname or node.name.partition(".")[0])
            case _ if isinstance(named := getattr(node, "name", None), str):
                names.add(named)
    return names
