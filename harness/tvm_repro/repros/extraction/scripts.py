"""Puts snippets together into the scripts that a report means."""

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from tvm_repro.data import table
from tvm_repro.repros.extraction.blocks import Block
from tvm_repro.repros.extraction.forms import LOOKED_AT
from tvm_repro.repros.extraction.snippets import Snippet

_METADATA = re.compile(r"^# /// script\s*?\n(?:(?!# ///\s*?$)#.*\n)*(?:# ///\s*?$\n?)?", re.MULTILINE)

_FUTURE = re.compile(r"^from __future__ import .*\n", re.MULTILINE)
_COMMAND = re.compile(r"\bpython[\d.]* +[\w./-]+\.py((?: +(?!\d>)[\w./=:,+-]+)+) *(?:$|[`#|>]|\d>)")


@dataclass(frozen=True)
class Script:
    """Snippets joined, with what they left out."""

    parts: tuple[Snippet, ...]
    source: str
    notes: tuple[str, ...]
    """How it differs from the report's text."""
    undefined: tuple[str, ...]
    """Names that it uses, and that nothing defines."""

    @property
    def position(self) -> int:
        return self.parts[-1].position

    def nodes(self) -> list[ast.AST]:
        return [node for part in self.parts for node in ast.walk(part.tree)]

    def imports(self, *modules: str) -> bool:
        return any(part.modules.intersection(modules) for part in self.parts)

    def moved(self, position: int, note: str) -> "Script":
        """As if it stood at another place of the report."""
        parts = tuple(replace(part, position=position) for part in self.parts)
        return replace(self, parts=parts, notes=(note, *self.notes))


def assemble(snippets: Sequence[Snippet], blocks: Sequence[Block]) -> list[Script]:
    snippets = [each for each in snippets if not each.shows_installation]
    main = [each for each in snippets if not blocks[each.position].is_aside]
    # A snippet under "Environment" or "Workaround" counts only when it is whole and there is no other.
    whole = [each for each in snippets if "tvm" in each.modules and not each.needs]
    return _scripts(main, guess=False) or _scripts(main, guess=True) or _scripts(whole, guess=False)


def lone_import(snippets: Sequence[Snippet], blocks: Sequence[Block], title: str) -> list[Script]:
    """The script of a report that TVM cannot be imported. Beside other code, it would be half of a script."""
    if any(each.acts and each.needs for each in snippets):
        return []
    text = "\n".join([title, *(block.text for block in blocks)])
    about_importing = re.search(r"ImportError|OSError|ModuleNotFound", text) or re.search(
        "(?i)import|load", title
    )
    for each in (each for each in snippets if "tvm" in each.modules):
        # Inline code, and a look at the version, come up in reports about anything.
        plain = each.only_imports and blocks[each.position].fenced
        if plain or (about_importing and (each.only_imports or each.shows_installation)):
            return [_script([each], set())]
    return []


def with_arguments(script: Script, blocks: Sequence[Block]) -> Script:
    """A script that reads its command line gets that of the report's first command."""
    lines = (line[:LOOKED_AT] for block in blocks for line in block.text.split("\n"))
    commands = filter(None, map(_COMMAND.search, lines))
    if not re.search(r"sys\.argv|parse_args\(\)", script.source) or not (found := next(commands, None)):
        return script
    words = found[1].split()
    source = _after_future(script.source, f"import sys\n\nsys.argv[1:] = {words!r}")
    return replace(script, source=source, notes=(*script.notes, f"it gets the arguments `{' '.join(words)}`"))


def unknown_names(snippets: Sequence[Snippet]) -> list[str]:
    """What keeps the fragments that use TVM from being a script."""
    usual = table("issues")["imports"]
    defined = {name for each in snippets for name in each.defines}
    ours = (each for each in snippets if any("tvm" in usual.get(name, "") for name in each.needs))
    return sorted({name for each in ours for name in each.needs} - defined - usual.keys())


def _scripts(snippets: Sequence[Snippet], guess: bool) -> list[Script]:
    """With `guess`, a snippet may lack even its import of TVM."""
    usual = table("issues")["imports"]
    groups = []
    for number, last in enumerate(snippets):
        parts, missing = _gathered(last, snippets[:number])
        own = "tvm" in last.modules
        imported = any("tvm" in part.modules for part in parts)
        implied = guess and any("tvm" in usual.get(name, "") for name in missing)
        decorates = any(map(_is_decorated, last.tree.body)) and (own or implied)
        runs = last.acts or _uncalled(last) or decorates
        if runs and (own or ((imported or implied) and missing <= usual.keys())):
            groups.append((parts, missing))
    used = {part for parts, _ in groups for part in parts[:-1]}
    scripts = (_script(parts, missing) for parts, missing in groups if parts[-1] not in used)
    return list({script.source: script for script in scripts}.values())


def _gathered(last: Snippet, earlier: Sequence[Snippet]) -> tuple[list[Snippet], set[str]]:
    """A snippet after those that it builds on, and the names that none of them defines."""
    parts, missing = [last], set(last.needs)
    for each in reversed(earlier):
        given = missing & each.defines
        # Sharing only its imports does not continue a script that stands alone.
        builds_on = given - each.imported or missing & each.changes & each.needs
        if builds_on or (given and (not each.acts or len(parts) > 1)):
            parts.insert(0, each)
            missing = (missing - given) | each.needs
    return parts, missing


def _script(parts: list[Snippet], missing: set[str]) -> Script:
    added, calls = _imports_for(parts, missing), _uncalled(parts[-1])
    pieces = [*(part.source for part in parts), "\n".join(calls)]
    source, removed = _METADATA.subn("", "\n\n".join(filter(None, pieces)) + "\n")
    if added:
        source = _after_future(source, "\n".join(added))
    notes = []
    if len(parts) > 1:
        notes.append(f"it was joined from {len(parts)} code blocks")
    if added:
        notes.append(f"added the missing `{'; '.join(added)}`")
    if calls:
        notes.append(f"added `{'; '.join(calls)}`, to run what the report defines and never calls")
    if removed:
        notes.append("its own metadata was removed, since a stranger wrote it")
    undefined = sorted(missing - table("issues")["imports"].keys())
    return Script(tuple(parts), source, tuple(notes), tuple(undefined))


def _after_future(source: str, lines: str) -> str:
    """Puts lines first, but for the imports that Python wants before all else."""
    return "".join(_FUTURE.findall(source)) + f"{lines}\n\n{_FUTURE.sub('', source)}"


def _imports_for(parts: Sequence[Snippet], missing: set[str]) -> list[str]:
    facts, text = table("issues"), "\n".join(part.source for part in parts)
    added = [facts["imports"][name] for name in sorted(missing & facts["imports"].keys())]
    # Only for a fragment: a whole script that fails for want of one of these may be the very report.
    if not any("tvm" in part.modules for part in parts):
        lazy = facts["lazy"]["modules"]
        added += [f"import {name}" for name in lazy if _reaches(text, name)]
    return added


def _reaches(text: str, module: str) -> bool:
    """Whether code reaches into a module of TVM, from `tvm` or from `relax`."""
    return f"{module}." in text or (module.startswith("tvm.relax.") and f"{module[4:]}." in text)


def _uncalled(snippet: Snippet) -> list[str]:
    """The statements that run a `main` or tests that nothing calls. Without them the script would pass."""
    if ".main(" in snippet.source:
        return []
    used = {node.id for node in ast.walk(snippet.tree) if isinstance(node, ast.Name)}
    idle = [step for step in snippet.tree.body if isinstance(step, ast.FunctionDef) and step.name not in used]
    tests = [step for step in idle if step.name.startswith("test")]
    marks = (node for step in tests for mark in step.decorator_list for node in ast.walk(mark))
    # Only pytest can give a test its fixtures and parameters. TVMScript, too, may be called `test`.
    if any(getattr(node, "attr", None) in ("mark", "testing") for node in marks) or any(
        map(_takes_fixtures, tests)
    ):
        return ["import pytest", "raise SystemExit(pytest.main([__file__]))"]
    plain = [step for step in idle if not (step.args.args or step.decorator_list)]
    named = [step for step in plain if re.match("test|main$|repro|run|bug|demo|trigger", step.name)]
    if not (named or snippet.acts):
        # One that returns something is a helper of another block.
        named = [step for step in plain if not any(isinstance(node, ast.Return) for node in ast.walk(step))]
    return [f"{step.name}()" for step in named]


def _takes_fixtures(test: ast.FunctionDef) -> bool:
    return any(argument.arg in ("tmp_path", "tmpdir", "monkeypatch", "capsys") for argument in test.args.args)


def _is_decorated(step: ast.stmt) -> bool:
    """TVMScript does its work in a decorator."""
    return bool(getattr(step, "decorator_list", None))
