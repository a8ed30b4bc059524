"""Puts snippets together into the scripts that a report means."""

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from tvm_repro.data import table
from tvm_repro.repros.extraction.blocks import Block
from tvm_repro.repros.extraction.snippets import Snippet

_METADATA = re.compile(r"^# /// script\s*?\n(?:(?!# ///\s*?$)#.*\n)*(?:# ///\s*?$\n?)?", re.MULTILINE)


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
    main = [each for each in snippets if not blocks[each.position].is_aside]
    # A snippet under "Environment" or "Workaround" counts only when it is whole and there is no other.
    whole = [
        each for each in snippets if "tvm" in each.modules and not each.needs and not _shows_version(each)
    ]
    return _scripts(main, guess=False) or _scripts(main, guess=True) or _scripts(whole, guess=False)


def lone_import(snippets: Sequence[Snippet]) -> list[Script]:
    """The script of a report that only imports TVM. Beside other code, it would be half of a script."""
    imports = [each for each in snippets if each.only_imports and "tvm" in each.modules]
    if not imports or any(each.acts and each.needs for each in snippets):
        return []
    return [_script(imports[:1], set())]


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
        if given - each.imported or (given and (not each.acts or len(parts) > 1)):
            parts.insert(0, each)
            missing = (missing - given) | each.needs
    return parts, missing


def _script(parts: list[Snippet], missing: set[str]) -> Script:
    added, calls = _imports_for(parts, missing), _uncalled(parts[-1])
    pieces = ["\n".join(added), *(part.source for part in parts), "\n".join(calls)]
    source, removed = _METADATA.subn("", "\n\n".join(filter(None, pieces)) + "\n")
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
    marks = " ".join(ast.unparse(mark) for step in tests for mark in step.decorator_list)
    # Only pytest can give a test its fixtures and parameters. TVMScript, too, may be called `test`.
    if re.search(r"pytest|testing", marks) or any(map(_takes_fixtures, tests)):
        return ["import pytest", "raise SystemExit(pytest.main([__file__]))"]
    plain = [step.name for step in idle if not (step.args.args or step.decorator_list)]
    return [f"{name}()" for name in plain if re.match("test|main$|repro|run|bug|demo|trigger", name)]


def _takes_fixtures(test: ast.FunctionDef) -> bool:
    return any(argument.arg in ("tmp_path", "tmpdir", "monkeypatch", "capsys") for argument in test.args.args)


def _shows_version(snippet: Snippet) -> bool:
    return len(snippet.tree.body) <= 3 and bool(re.search("__version__|libinfo|describe", snippet.source))


def _is_decorated(step: ast.stmt) -> bool:
    """TVMScript does its work in a decorator."""
    return bool(getattr(step, "decorator_list", None))
