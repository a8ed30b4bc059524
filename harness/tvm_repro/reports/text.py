"""Keeps text from scripts, issues and commits from acting as anything but text."""

import re

# Control characters, and those that reorder or hide what is around them.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """With every control character but newline and tab spelled out."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def quoted(text: str) -> str:
    """For a plain sentence: several words go in quotes, so that they do not run into ours."""
    line = one_line(text)
    return f'"{line}"' if " " in line else line


def code_span(text: str) -> str:
    """Markdown inline code, inside which nothing is markup or a mention."""
    line = one_line(text)
    ticks = "`" * (_longest_ticks(line) + 1)
    return f"{ticks} {line} {ticks}" if "`" in line or not line else f"`{line}`"


def table_code(text: str) -> str:
    """`code_span` for a table, where even code ends at a bar."""
    return re.sub(r"(\\*)\|", lambda found: f"{found[1] and found[1] + ' '}\\|", code_span(text))


def code_block(text: str, language: str = "text") -> str:
    fence = "`" * max(_longest_ticks(text) + 1, 3)
    return f"{fence}{language}\n{printable(text).rstrip()}\n{fence}"


def _longest_ticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
