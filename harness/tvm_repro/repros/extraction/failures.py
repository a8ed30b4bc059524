"""The failures that a report shows, as metadata that will match on other versions too."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tvm_repro.data import table
from tvm_repro.repros.extraction.blocks import Block
from tvm_repro.repros.extraction.scripts import Script
from tvm_repro.repros.metadata import Expected

_LONGEST_LINE = 1000
_RAISED = re.compile(r"(?<![\w.])(?:\w+\.)*((?:[A-Z]\w*)?(?:Error|Exception))(?::(?!:)(.*)|$)")
_FRAME = re.compile(r'File "([^"]*)", line \d+, in (\w+)$')
_IN_TVM = re.compile(r"[/\\]tvm[/\\](?!_?ffi|testing).*\.py$")
_CHECK = re.compile(
    # A condition may hold a colon itself, so one ends it only where nothing else does.
    r"(?:Check|Assert) fail(?:ed)?: *(.*?)"
    r"(?: is false| \([^()]* vs\. [^()]*\)|(?=: )(?!.*(?:\) is false| vs\. [^()]*\) *:))|$)[ :]*(.*)"
)
_HEADLINE = re.compile("Check failed|Not equal to tolerance|Arrays are not (almost )?equal")
_OPERATOR = re.compile(r'Op\((?:span=.*?name=")?([\w.]+)')
# What differs between versions, machines and runs.
_VARYING = re.compile(
    r"\[\d\d:\d\d:\d\d\]|(?<!\S)\S*/\S*|0x[0-9a-f]+|\b(?:lv|gv|alloc|tmp)\w*|\b\d[\d.e+-]*|\.\.\.|…"
    r"|\bir\.Op\(span=.*?support_level=\d+\)"
    r"|\b(?:[RTI]|ir|relax|tirx?|ffi)\.[A-Z]\w*(?:\(.*)?|\w*StructInfo\w*|\bOp\([\w.]+\)|\bOp\(.*|`"
)
_ALARM = re.compile(r"\b(bug|mismatch|wrong|incorrect|differ|diverge|reproduced|fail)", re.IGNORECASE)
_DENIAL = re.compile(r"\b(no|not|without|skip\w*|fixed)\b", re.IGNORECASE)
_NOT_SO = re.compile(
    r"\b(no|not|never|without|instead of|rather than|used to|should|would|could|may|might|avoids?)\b|n't\b",
    re.IGNORECASE,
)
_DISTINCTIVE = 20
_SENTENCE = 12
"""A failed check's sentence of this length beats its condition, which TVM rewrites more often."""


@dataclass(frozen=True)
class Failure:
    """A failure that a report shows, and in which block."""

    position: int
    expected: Expected
    quoted: frozenset[str] = frozenset()
    """The lines of its traceback, among which may be a script's own."""


def shown(blocks: Sequence[tuple[int, Block]], title: str) -> list[Failure]:
    """What was pasted; failing that, what the prose or the title quotes."""
    blocks = [(position, block) for position, block in blocks if not block.heading.startswith("expected")]
    pasted = [(position, b.text) for position, b in blocks if b.fenced or "Traceback (most" in b.text]
    # Inline code and lines of their own only: a sentence that names an error goes on after its message.
    prose = [(position, "\n".join(_quotations(b.text))) for position, b in blocks if not b.fenced]
    for texts in (pasted, prose, [(0, title)]):
        if found := [failure for position, text in texts for failure in _failures(position, text)]:
            return found
    return []


def told(blocks: Sequence[Block], title: str) -> Expected | None:
    """A crash or a hang that the title or the prose tells of in words."""
    prose = (block.text for block in blocks if not block.fenced and not block.is_aside)
    rows = [(pattern, Expected(signal=name)) for name, pattern in table("issues")["signals"].items()]
    rows.append((table("issues")["hang"], Expected(hang=True)))
    for clause in re.split(r"[.,;!?](?:\s|$)|\n|\bbut\b", "\n".join([title, *prose])):
        for pattern, expected in rows:
            found = re.search(pattern, clause[:_LONGEST_LINE], re.IGNORECASE)
            if found and not _NOT_SO.search(clause[: found.start()]):
                return expected
    return None


def printed(script: Script, output: str) -> Expected | None:
    """An alarm that the script prints only on a condition, and that the report shows it printing."""
    nodes = script.nodes()
    texts = [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]
    handled = {each for node in nodes if isinstance(node, ast.ExceptHandler) for each in ast.walk(node)}
    branches = [node for node in nodes if isinstance(node, ast.If) and "__name__" not in _names(node.test)]
    steps = [step for branch in branches for step in (*branch.body, *branch.orelse) if _is_print(step)]
    choices = [
        each for node in nodes if _is_print(node) for each in ast.walk(node) if isinstance(each, ast.IfExp)
    ]
    for node in (each for holder in (*steps, *choices) for each in ast.walk(holder)):
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in handled:
            text = node.value.strip()
            alarming = _ALARM.search(text) and not _DENIAL.search(text) and text.isprintable()
            if alarming and text in output and sum(text in other for other in texts) == 1:
                return Expected(output=text)
    return None


def _quotations(text: str) -> Iterator[str]:
    for line in text.split("\n"):
        line = line.strip()[:_LONGEST_LINE]
        if _RAISED.match(line) or _HEADLINE.match(line):
            yield line
        else:
            yield from (span for span in re.findall("`+([^`]+)`", line) if ": " in span or _signal(span))


def _failures(position: int, text: str) -> Iterator[Failure]:
    lines = [line[:_LONGEST_LINE].rstrip() for line in text.split("\n")]
    for traceback in _tracebacks(lines):
        # An error that is printed on the way to a crash may be right, and stay after the fix.
        crash = _signal("\n".join(line for line in traceback if "#" not in line and not _RAISED.match(line)))
        expected = Expected(signal=crash) if crash else _exception(traceback)
        if "KeyboardInterrupt" in map(str.strip, traceback):
            expected = Expected(hang=True)
        if expected:
            yield Failure(position, expected, frozenset(line.strip() for line in traceback))


def _signal(text: str) -> str | None:
    rows = table("issues")["signals"].items()
    return next((name for name, pattern in rows if re.search(pattern, text, re.IGNORECASE)), None)


def _tracebacks(lines: list[str]) -> list[list[str]]:
    """Split where a new traceback starts. A chain of exceptions is one."""
    groups: list[list[str]] = [[]]
    last = ""
    for line in lines:
        if line.startswith("Traceback (most") and not last.endswith(("exception occurred:", "exception:")):
            groups.append([])
        groups[-1].append(line)
        last = line or last
    return groups


def _exception(lines: list[str]) -> Expected | None:
    diagnosed = any(line.startswith("error: ") for line in lines)
    frames: list[re.Match[str] | None] = [None]
    for line in lines:
        frames.append(_FRAME.search(line) or frames[-1])
    for number in reversed(range(len(lines))):
        line, after = lines[number], [each.strip() for each in lines[number + 1 : number + 8] if each.strip()]
        if line.startswith("error: ") and after and after[0].startswith("-->"):
            return _expected(None, line.removeprefix("error: "), [], None)
        raised = _RAISED.search(line)
        if not raised or re.search(r"\b(raise|except|class)\b|#", line[: raised.start()]):
            continue
        if (raised[2] is None and line[: raised.start()].strip(" E")) or "Traceback (most" in line:
            continue
        if raised[1] == "DiagnosticError" and diagnosed:
            continue
        frame = frames[number]
        function = frame[2] if frame and _IN_TVM.search(frame[1]) else None
        kind = None if raised[1] in ("Error", "TVMError") else raised[1]
        if expected := _expected(kind, raised[2], after, function):
            return expected
    checks = (number for number, line in enumerate(lines) if _HEADLINE.search(line))
    return next((_expected(None, lines[number], [], None) for number in checks), None)


def _expected(
    kind: str | None, message: str | None, after: list[str], function: str | None
) -> Expected | None:
    if message is not None and not message.strip():
        # numpy, and older TVMs, start the message on a later line.
        message = next((line for line in after if _HEADLINE.match(line)), "")
    message = message or ""
    operator = _OPERATOR.search(" ".join([message, *after[:1]]) if message.endswith(":") else message)
    if check := _CHECK.search(message):
        message = max(check[2], check[1], key=lambda part: min(len(_stable(part)), _SENTENCE))
    piece = _stable(re.sub(r"^.*?(Not equal to tolerance).*", r"\1", message.strip()))
    if len(piece) >= _DISTINCTIVE or (check and piece):
        # TVM changes the class of a failure that stays the same. Some differ only in their operator.
        return Expected(message=piece, output=operator[1] if operator else None)
    if not kind or not (piece or function):
        return None
    return Expected(type=kind, message=piece or None, at=function)


def _stable(message: str) -> str:
    """The longest part that holds nothing that varies."""
    message = re.sub(r"^\s*\w+Error: *", "", message)
    pieces = (piece.strip(" :,.;=-()[]{}'\"") for piece in _VARYING.split(message))
    piece = max((piece for piece in pieces if piece.isprintable()), key=len, default="")
    return piece if len(piece) <= 100 else piece[:100].rpartition(" ")[0]


def _is_print(node: ast.AST) -> bool:
    return (
        isinstance(node, ast.Expr) and isinstance(node.value, ast.Call) and "print" in _names(node.value.func)
    )


def _names(tree: ast.AST) -> set[str]:
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
