"""The forms in which reporters paste Python: sessions, shell commands, notebooks, and code among prose."""

import ast
import re
import shlex
import textwrap
import warnings
from collections.abc import Iterator
from itertools import dropwhile, islice, takewhile
from keyword import iskeyword

from tvm_repro.repros.extraction.blocks import Block

IMPORT = re.compile(r"( *)(import [\w.]+( as \w+|(, *[\w.]+)*) *(#.*|;.*)?$|from [\w.]+ import [\w(*])")
CODE = re.compile(
    r"\s*(import \w|from \S+ import |(def|class) \w|@\w+\."
    r"|(for|with|if|elif|else|try|except|finally|while)\b.*:$"
    r"|return\b|assert\b|[\w.\[\]]+(, \w+)* *[-+*]?= *\S|[\w.]+(\[[^]]*\])?\(|[)\]}])"
)
OUTPUT = re.compile(r"\s*(Traceback \(most recent call last\)|\$ |Segmentation fault)")
PROMPT = re.compile(r"(>>>|In \[\d*\]:)( |$)| *\.\.\.:?( |$)")
LOOKED_AT = 200
"""How much of a line decides what kind it is."""

_MOST_COMMANDS = 5
_MAGIC = re.compile(r"[!%$]%? ?[a-z]")
_HEREDOC = re.compile(r".*<<-? *['\"]?(\w+)['\"]?[^<]*")
_DASH_C = re.compile(
    r"""\bpython[\d.]{0,5}(?: +-[A-Za-z](?: \w+)?){0,4} +-c +("(?:[^"\\]|\\.)*"|'[^']*')""", re.DOTALL
)
_QUOTES_OUTPUT = re.compile(r"\b(get|got|gives?|outputs?|prints?|results?|error|shows?)\b.*:$", re.IGNORECASE)
_NAME = re.compile(r"(?<![\w.])[A-Za-z_]\w*+(?!=[^=])")
_STRING_OR_COMMENT = re.compile(r"\"[^\"]*\"|'[^']*'|#.*")


def candidates(block: Block) -> list[list[str]]:
    """The lines of each piece of a block that may be Python."""
    lines = block.text.split("\n")
    # In a script, a prompt belongs to a docstring and a command to a comment or a child process.
    is_script = block.fenced and any((found := IMPORT.match(line)) and not found[1] for line in lines)
    if any(line.startswith((">>> ", "In [")) and PROMPT.match(line) for line in lines):
        return [list(_session(lines))]
    if block.fenced and (document := _heredoc(lines)):
        return [document]
    if commands := [
        found for found in islice(_DASH_C.finditer(block.text), _MOST_COMMANDS) if _is_typed(found, lines)
    ]:
        sources = (textwrap.dedent(shlex.split(found[1])[0]).strip("\n") for found in commands)
        return [source.split("\n") for source in sources]
    if is_script:
        return [[f"# {line}" if _MAGIC.match(line) else line for line in lines]]
    if block.fenced:
        return [lines]
    return [textwrap.dedent("\n".join(_among_prose(lines))).splitlines()]


def parse(source: str) -> ast.Module:
    """Raises only SyntaxError."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (ValueError, RecursionError, MemoryError) as error:
        raise SyntaxError(str(error) or "it is nested too deeply") from None


def _session(lines: list[str]) -> Iterator[str]:
    """What was typed. A value that the interpreter showed is printed, as the script would not show it."""
    typing = False
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        prompt = PROMPT.match(line)
        # Dots that follow output are part of it.
        typing = bool(prompt and (prompt[1] or typing))
        if not (prompt and typing):
            continue
        typed = line[prompt.end() :]
        answered = following.strip() and not PROMPT.match(following) and not OUTPUT.match(following)
        if _MAGIC.match(typed):
            yield f"# {typed}"
        elif prompt[1] and answered and (value := _shown_value(typed)):
            yield f"print(repr({value}))"
        else:
            yield typed


def _shown_value(line: str) -> str | None:
    try:
        steps = parse(line).body
    except SyntaxError:
        return None
    if len(steps) != 1 or not isinstance(steps[0], ast.Expr) or re.match(r"print\(|.*\.show\(", line):
        return None
    return ast.get_source_segment(line, steps[0])


def _heredoc(lines: list[str]) -> list[str]:
    for number, line in enumerate(lines[:20]):
        if re.search(r"python|\.py\b", line[:LOOKED_AT]) and (ends := _HEREDOC.fullmatch(line[:LOOKED_AT])):
            return list(takewhile(lambda each: each.strip() != ends[1], lines[number + 1 :]))
    return []


def _is_typed(command: re.Match[str], lines: list[str]) -> bool:
    """Whether a `python -c` is the block's own command, and not text inside or beside a script."""
    before = command.string.count("\n", 0, command.start())
    if any(IMPORT.match(line) for line in lines[:before]) and not _DASH_C.search("\n".join(lines[:before])):
        return False
    return not lines[before].lstrip().startswith("#")


def _among_prose(lines: list[str]) -> Iterator[str]:
    """The statements between a block's sentences, up to where it quotes their output."""
    margin: int | None = None
    depth, in_string, previous = 0, False, ""
    names = {"tvm"}
    for line in lines:
        indent = len(line) - len(line.lstrip())
        deeper = margin is not None and indent > margin
        continues = depth > 0 or in_string or previous.endswith("\\")
        in_traceback = previous.lstrip().startswith('File "')
        previous = line
        if margin is not None and not continues and OUTPUT.match(line):
            return
        if continues or (not in_traceback and (deeper or _is_statement(line, names))):
            margin = indent if margin is None else margin
            in_string ^= (line.count('"""') + line.count("'''")) % 2 == 1
            depth = max(depth + _opened(line), 0)
            names.update(re.findall(r"\w+", line))
            yield line
        elif margin is not None and (not line.strip() or line.lstrip().startswith("#")):
            yield line
        elif margin is not None and _QUOTES_OUTPUT.search(line[-LOOKED_AT:].rstrip()):
            return


def inline_steps(text: str) -> list[str]:
    """Inline code from an import of TVM on. Without one, inline code only mentions things."""
    spans = dropwhile(
        lambda span: not (IMPORT.match(span) and "tvm" in span), re.findall("`([^`\n]+)`", text)
    )
    return [span for span in spans if not re.fullmatch(r"[\w.]+(\(\))?", span) and _parses(span)]


def _is_statement(line: str, names: set[str]) -> bool:
    """A sentence may start as code does, but does not parse. Words that do parse have unknown names."""
    text = line.strip()
    if not CODE.match(line[:LOOKED_AT]):
        words = {word for word in _NAME.findall(_STRING_OR_COMMENT.sub("", text)) if not iskeyword(word)}
        is_list_item = text.startswith(("- ", "+ ", "* ")) or text.isidentifier()
        return bool(words) and words <= names and not is_list_item and _parses(text)
    if _opened(text) > 0 or text.startswith("@") or text.endswith("\\"):
        return True
    if text.endswith(":"):
        return text.startswith(("el", "except", "finally", "try")) or _parses(f"{text} pass")
    return _parses(text)


def _parses(source: str) -> bool:
    try:
        parse(source)
    except SyntaxError:
        return False
    return True


def _opened(line: str) -> int:
    """How many more brackets a line opens than it closes."""
    bare = _STRING_OR_COMMENT.sub("", line)
    return sum(map(bare.count, "([{")) - sum(map(bare.count, ")]}"))
