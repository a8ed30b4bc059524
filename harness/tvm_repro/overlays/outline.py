"""Cuts C++ source into its declarations, without preprocessing it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum

_TOKEN = re.compile(
    r"""
      //[^\n]* | /\*.*?(?:\*/|\Z)
    | ( \#(?:\\\r?\n|[^\n])*
      | R"(?P<fence>[^(\s]{0,16})\(.*?(?:\)(?P=fence)"|\Z)
      | "(?:\\.|[^"\\\n])*"? | '(?:\\.|[^'\\\n])*'?
      | \d[\w.']* | \w+ | :: | -> | [^\s\\] )
    """,
    re.DOTALL | re.VERBOSE,
)
_MACRO = re.compile(r"[A-Z][A-Z0-9]*_[A-Z0-9_]*|__\w+|decltype|alignas|static_assert")
_CLASS_KEYS = ("class", "struct", "union")
_PAIRS = {"(": ")", "{": "}", "<": ">", "[": "]"}


class Kind(Enum):
    """What an item declares."""

    FUNCTION = "function"
    CLASS = "class"
    """Only its head. The members are items of their own."""
    FIELD = "field"
    NAMED = "named"
    """A constant, a variable, an alias or a macro, which only code that spells its name can use."""
    OTHER = "other"


@dataclass(frozen=True)
class Item:
    """One declaration in a namespace or a class, with its body if it has one."""

    kind: Kind
    name: str
    """A destructor's is `~`, and every operator's `operator`."""
    scope: str
    """The innermost class or namespace."""
    tokens: tuple[str, ...]

    @property
    def head(self) -> tuple[str, ...]:
        return self.tokens[: self.tokens.index("{")] if self.has_body else self.tokens

    @property
    def has_body(self) -> bool:
        return "{" in self.tokens

    @property
    def is_virtual(self) -> bool:
        return self.kind is Kind.FUNCTION and not {"virtual", "override", "final"}.isdisjoint(self.head)

    @property
    def is_constructor(self) -> bool:
        return self.kind is Kind.FUNCTION and self.name == self.scope


def outline(text: str) -> list[Item]:
    tokens = _tokens(text)
    items: list[Item] = []
    scopes = [("", False)]
    current: list[str] = []
    index = 0
    while index < len(tokens):
        token, (scope, in_class) = tokens[index], scopes[-1]
        end = index + 1
        ended = False
        if token.startswith("#"):
            items += _directive(token)
        elif token == ":" and current[-1:] in (["public"], ["protected"], ["private"]):
            current.pop()
            ended = True
        elif token in (";", "}"):
            ended = True
            if token == "}" and len(scopes) > 1:
                scopes.pop()
        elif token == "{" and ("namespace" in current or current[:1] + current[2:] == ["extern"]):
            scopes.append(
                (current[-1] if current[-1] != "namespace" and "namespace" in current else scope, False)
            )
            current = []
        elif token == "{" and (name := _class_name(current)):
            items.append(Item(Kind.CLASS, name, scope, tuple(current)))
            scopes.append((name, True))
            current = []
        elif token in ("{", "("):
            end = _after_group(tokens, index)
            # A brace ends a function, unless it initialises one of a constructor's members.
            ended = token == "{" and "(" in current and tokens[end : end + 1] not in ([","], ["{"], ["."])
            current += tokens[index:end]
        else:
            current.append(token)
        if ended and current:
            items.append(_item(current, scope, in_class))
            current = []
        index = end
    return items


def _tokens(text: str) -> list[str]:
    return [token for token, _ in _TOKEN.findall(text) if token]


def _directive(line: str) -> list[Item]:
    tokens = tuple(_tokens(line[1:]))
    if tokens[:1] == ("define",) and len(tokens) > 1:
        # `#` and `##` would start a directive, and hide the names after them.
        return [Item(Kind.NAMED, tokens[1], "", tuple(_tokens(line.replace("#", " @ "))))]
    return [] if tokens[:1] == ("include",) else [Item(Kind.OTHER, "", "", ("#", *tokens))]


def _after_group(tokens: Sequence[str], start: int) -> int:
    opening, closing, depth = tokens[start], _PAIRS[tokens[start]], 0
    for index in range(start, len(tokens)):
        if tokens[index] == opening:
            depth += 1
        elif tokens[index] == closing:
            depth -= 1
            if not depth:
                return index + 1
    return len(tokens)


def _outermost(tokens: Sequence[str]) -> Iterator[str]:
    """The tokens outside template arguments, attributes and macro calls."""
    index = 0
    while index < len(tokens):
        token = tokens[index]
        if token in ("<", "["):
            index = _after_group(tokens, index)
        elif _MACRO.fullmatch(token):
            index += 1
            if index < len(tokens) and tokens[index] == "(":
                index = _after_group(tokens, index)
        else:
            index += 1
            yield token


def _class_name(head: Sequence[str]) -> str | None:
    words = [word for word in _outermost(head) if word not in ("template", "typedef", "final")]
    if not words or words[0] not in _CLASS_KEYS or "(" in words or "=" in words:
        return None
    return words[: words.index(":")][-1] if ":" in words else words[-1]


def _item(tokens: list[str], scope: str, in_class: bool) -> Item:
    words: list[str] = []
    stop = ""
    for word in _outermost(tokens):
        if word in ("(", "=", "{", "operator"):
            stop = word
            break
        words.append(word)
    if stop == "operator":
        words.append(stop)
    if words[-2:-1] == ["~"]:
        words.pop()
    if not words or "enum" in words or (words[0] == "using" and stop != "="):
        return Item(Kind.OTHER, "", scope, tuple(tokens))
    if words[-2:-1] == ["::"] and len(words) > 2:
        scope = words[-3]
    pointer = stop == "(" and tokens[tokens.index("(") + 1 :][:1] == ["*"]
    if stop in ("(", "operator") and not pointer:
        kind = Kind.FUNCTION
    elif in_class and {"static", "using", "typedef", "friend", *_CLASS_KEYS}.isdisjoint(words):
        kind = Kind.FIELD
    else:
        kind = Kind.OTHER if pointer else Kind.NAMED
    return Item(kind, words[-1], scope, tuple(tokens))
