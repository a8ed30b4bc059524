"""What a report says beside its code: the script's output, and the version of TVM."""

import ast
import re
from collections.abc import Iterator, Sequence

from tvm_repro.repros.extraction import forms
from tvm_repro.repros.extraction.blocks import Block
from tvm_repro.repros.extraction.scripts import Script
from tvm_repro.repros.metadata import Prints

Placed = tuple[int, Block]
"""A block with its position."""
_LONGEST_OUTPUT = 8000
_COMMAND = re.compile(r"\s*(\$ |python[\d.]* +[-\w/]+(\.py|\s|$)|pip3? |Python \d|Type \"help\")")
_WANTED = re.compile(r"\b(expect\w*|should (be|print|give|return|output))\b[^.\n]*$", re.IGNORECASE)
_VERSION = re.compile(
    r"\btvm\b[^\n/\d]{0,40}?\b(v?0\.\d\d?(?:\.|\.?dev)\d+[\w.+]{0,30}|v?0\.\d\d\b|(?=\d*[a-f])[0-9a-f]{7,40}\b)(.*)",
    re.IGNORECASE,
)
_BARE_VERSION = re.compile(r"\b(?:On|on|[Vv]ersion) (v?0\.[12]\d(?:\.\d)?)\b(?!\.?\d| *m?s\b|%)()")
_COMMIT = re.compile(r"(?:\b|(?<=[-+]g))(?=\d*[a-f])[0-9a-f]{7,40}\b")


def without_code(blocks: Sequence[Block], scripts: Sequence[Script]) -> Iterator[Placed]:
    """Each block without the lines of the scripts."""
    code: dict[int, set[str]] = {}
    for part in (part for script in scripts for part in script.parts):
        code.setdefault(part.position, set()).update(map(str.strip, part.source.split("\n")))
    for position, block in enumerate(blocks):
        lines = block.text.split("\n")
        if position in code:
            lines = [
                line for line in lines if line.strip() not in code[position] and not forms.PROMPT.match(line)
            ]
        if block.language != "diff":
            yield position, Block("\n".join(lines), block.heading, block.language)


def prints_of(script: Script, outputs: Sequence[Placed], scripts: Sequence[Script]) -> Prints | None:
    """The output that the report shows for a script that prints, as actual and as expected."""
    calls = [node for node in script.nodes() if isinstance(node, ast.Call) and _prints(node)]
    if not calls:
        return None
    texts = (node.value for call in calls for node in ast.walk(call) if isinstance(node, ast.Constant))
    labels = tuple(
        text.strip() for text in texts if isinstance(text, str) and text.strip().endswith((":", "="))
    )
    # Of several scripts, each has what follows it.
    later = [other.position for other in scripts if other.position > script.position]
    start = script.position if script is not scripts[0] else 0
    actual: list[str] = []
    expected: list[str] = []
    lead_in = ""
    for position, block in outputs:
        lines = [line for line in block.text.split("\n") if not _COMMAND.match(line)]
        if not block.fenced:
            lines = [line for line in lines if line.strip().startswith(labels)]
        wanted = block.heading.startswith("expected") and "actual" not in block.heading
        if start <= position < min(later, default=position + 1) and (wanted or not block.is_aside):
            side = expected if wanted or (block.fenced and _WANTED.search(lead_in)) else actual
            side += [re.sub(r"^Out ?\[\d+\]: ?", "", line) for line in lines]
        lead_in = "" if block.fenced else block.text.rstrip()[-forms.LOOKED_AT :]
    shown = [_kept(lines) for lines in (actual, expected)]
    return Prints(*shown) if any(shown) else None


def reported_version(outputs: Sequence[Placed]) -> str | None:
    """The release that a report names, or the commit where that says more."""
    blocks = sorted((block for _, block in outputs), key=lambda block: "environment" not in block.heading)
    text = "\n".join(
        line[: forms.LOOKED_AT]
        for block in blocks
        for line in block.text.split("\n")
        # In pasted output, a number after "tvm" is more often a result.
        if not block.fenced or "environment" in block.heading or re.search("(?i)version|commit|tvm==", line)
    )
    if not (found := _VERSION.search(text) or _BARE_VERSION.search(text)):
        return None
    commit = _COMMIT.search(found[0], found.start(1) - found.start()) if "dev" in found[0] else None
    return commit[0] if commit else found[1].rstrip(".")


def _prints(call: ast.Call) -> bool:
    return getattr(call.func, "id", None) in ("print", "pprint") or getattr(call.func, "attr", None) == "show"


def _kept(lines: Sequence[str]) -> str | None:
    text = "\n".join("".join(filter(str.isprintable, line.expandtabs())).rstrip() for line in lines).strip()
    if len(text) > _LONGEST_OUTPUT:
        text = text[:_LONGEST_OUTPUT].rpartition("\n")[0]
    return text or None
