"""Splits a report into code blocks and prose.

A Markdown parser would follow a reporter's mistakes, and after one unclosed fence take all code for prose.
"""

import html
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass

from tvm_repro.data import table

_OPENING = re.compile(r"(?P<quote>> ?)?\s*(?:[-*] |\d+\. )?(?P<fence>`{3,}|~{3,})(?P<info>[^`]*)")
_HEADING = re.compile(r"#{2,6} +(.+)|\*\*([^*]+)\*\*:?")
_PRE = re.compile(r"^ *(?:<pre>(?:<code>)?|(?:</code>)?</pre>) *$", re.MULTILINE)
_WHOLE_PRE = re.compile(r"<pre>(?:<code[^<>]*>)?((?:(?!<pre>).)*?)(?:</code>)?</pre>", re.DOTALL)
# Inline code that fills its lines, which reporters use as a block.
_LONG_SPAN = re.compile(r"^(``?)([^`\n]+(?:\n[^`\n]*){1,300}?)\1 *$", re.MULTILINE)
_ONE_LINE_FENCE = re.compile(r"^ *```([^`\n]+)``` *$", re.MULTILINE)


@dataclass(frozen=True)
class Block:
    """A code block, or the prose between two."""

    text: str
    heading: str = ""
    """The last one before it, in lower case."""
    language: str | None = None
    """None for prose, and empty for a fence without a tag."""

    @property
    def fenced(self) -> bool:
        return self.language is not None

    @property
    def is_aside(self) -> bool:
        """Whether its heading says that it explains the bug, and does not show it."""
        return bool(re.search(table("issues")["asides"], self.heading))


def split(text: str) -> list[Block]:
    text = re.sub(r"\r\n?", "\n", text).replace("\N{NO-BREAK SPACE}", " ")
    text = re.sub(r"\x1b\[[\d;]*m", "", text)  # A terminal's colours.
    text = _WHOLE_PRE.sub(lambda found: f"\n```\n{html.unescape(found[1])}\n```\n", text)
    text = _ONE_LINE_FENCE.sub("```\n\\1\n```", _PRE.sub("```", text))
    blocks = (part for block in _blocks(text.split("\n")) for part in _with_spans(block))
    return [block for block in blocks if block.text.strip()]


def _with_spans(block: Block) -> Iterator[Block]:
    start = 0
    for span in () if block.fenced else _LONG_SPAN.finditer(block.text):
        yield Block(block.text[start : span.start()].strip("\n"), block.heading)
        yield Block(span[2].strip("\n"), block.heading, "")
        start = span.end()
    yield Block(block.text[start:].strip("\n"), block.heading, block.language)


def _blocks(lines: list[str]) -> Iterator[Block]:
    template = {heading.lower() for heading in table("issues")["headings"]}
    heading, fence, quoted = "", "", False
    language: str | None = None
    held: list[str] = []

    def finished() -> Block:
        block = Block(textwrap.dedent("\n".join(held)).strip("\n"), heading, language)
        held.clear()
        return block

    for raw in lines:
        line = re.sub(r"^>( |$)", "", raw) if quoted or not fence else raw
        opening = _OPENING.fullmatch(line if fence and not quoted else raw)
        titled = _HEADING.fullmatch(line.strip())
        title = (titled[1] or titled[2]).lower() if titled else ""
        if opening and opening["fence"].startswith(fence):
            yield finished()
            info = opening["info"].strip()
            if fence and not re.fullmatch(r"[\w+-]+", info):
                fence, language = "", None
                continue
            # A tagged fence inside a block means that the block was never closed.
            fence, quoted, language = opening["fence"], bool(opening["quote"]), info.lower()
            if info.startswith(("import ", "from ", "Traceback")):
                held.append(info)
                language = ""
        elif fence and line.rstrip().endswith(fence) and line.count(fence) == 1:
            held.append(line.rstrip().removesuffix(fence))
            yield finished()
            fence, language = "", None
        elif title in template or (title and not fence):
            yield finished()
            heading, fence, language = title, "", None
        else:
            held.append(line)
    yield finished()
