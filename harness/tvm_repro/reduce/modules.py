"""The ways to shrink a module that TVM saved as JSON. Pure.

The JSON is a list of nodes that name each other by index. Editing it needs no TVM, and keeps an ill-formed
module as it is, where TVM's own rewriters would refuse or mend it.
"""

import json
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from tvm_repro.reduce.search import Edits, Way

_ARRAY, _MAP, _TUPLE = "ffi.Array", "ffi.Map", ".Tuple"
# The fields through which one expression uses another. Any other number in a node may be a plain number.
_LINKS = (
    *("params", "body", "blocks", "bindings", "value", "op", "args", "fields", "tuple_value", "tuple"),
    *("cond", "true_branch", "false_branch", "ty", "ty_args", "struct_info_", "sinfo_args", "shape"),
)


class Graph:
    """A module in the JSON form that TVM saves, as nodes that can be edited."""

    def __init__(self, text: str) -> None:
        self._whole = json.loads(text)
        self.nodes: list[dict[str, Any]] = self._whole["nodes"]
        self.root = self.nodes[self._whole["root_index"]]["data"]

    def field(self, index: int, name: str) -> Any:
        data = self.nodes[index].get("data")
        return data.get(name) if isinstance(data, dict) else None

    def items(self, index: int) -> list[int]:
        items: list[int] = self.nodes[index]["data"]
        return items

    def functions(self) -> list[tuple[int, int]]:
        """Each one's global variable, and itself."""
        items = self.items(self.root["functions"])
        return list(zip(items[::2], items[1::2], strict=True))

    def reached(self, starts: Iterable[int] | None = None) -> set[int]:
        """The expressions in use, which leaves out a variable that is only bound."""
        waiting = [function for _, function in self.functions()] if starts is None else list(starts)
        found: set[int] = set()
        while waiting:
            if (index := waiting.pop()) not in found:
                found.add(index)
                waiting += [holder[key] for holder, key in self.links(index)]
        return found

    def links(self, index: int) -> Iterator[tuple[Any, Any]]:
        """Where a node names others, as a container and a key."""
        kind, data = self.nodes[index]["type"], self.nodes[index].get("data")
        if kind == _ARRAY:
            yield from ((data, at) for at in range(len(self.items(index))))
        elif isinstance(data, dict) and not kind.endswith("Imm") and "PrimFunc" not in kind:
            yield from (
                (data, name) for name in _LINKS if name in data and kind.startswith(("ir.", "relax."))
            )

    def bindings(self) -> list[int]:
        return sorted(
            index for index in self.reached() if self.field(index, "var") and self.field(index, "value")
        )

    def drop(self, bindings: set[int]) -> None:
        for index in self.reached():
            if block := self.field(index, "bindings"):
                self.items(block)[:] = [each for each in self.items(block) if each not in bindings]

    def text(self) -> str:
        return json.dumps(self._whole, separators=(",", ":"))


def ways() -> list[Way]:
    return [_functions, _results, _bindings, *(partial(_bypass, which) for which in (0, -1))]


def size(text: str) -> tuple[int, int]:
    """How many functions, and how many Relax bindings."""
    graph = Graph(text)
    return len(graph.functions()), len(graph.bindings())


def editable(text: str) -> str | None:
    """The text as the ways write it. None for the older format, whose nodes differ."""
    try:
        size(text)
        return Graph(text).text()
    except (ValueError, LookupError, TypeError):
        return None


def _functions(text: str) -> Edits:
    def apply(chosen: slice) -> str | None:
        graph = Graph(text)
        gone = {variable for variable, _ in graph.functions()[chosen]}
        for table in (index for index in graph.root.values() if graph.nodes[index]["type"] == _MAP):
            items = graph.items(table)
            pairs = zip(items[::2], items[1::2], strict=True)
            items[:] = [each for pair in pairs if gone.isdisjoint(pair) for each in pair]
        return graph.text() if graph.functions() and gone.isdisjoint(graph.reached()) else None

    return Edits(len(Graph(text).functions()), apply)


def _bindings(text: str) -> Edits:
    bindings = Graph(text).bindings()

    def apply(chosen: slice) -> str | None:
        graph = Graph(text)
        graph.drop(set(bindings[chosen]))
        unbound = {graph.field(binding, "var") for binding in bindings[chosen]}
        return graph.text() if unbound.isdisjoint(graph.reached()) else None

    return Edits(len(bindings), apply)


def _results(text: str) -> Edits:
    """Takes an item out of a tuple that a function returns, and out of its type."""

    def tuples(graph: Graph) -> list[tuple[int, int]]:
        bodies = [graph.field(function, "body") for _, function in graph.functions()]
        results = [graph.field(body, "body") for body in bodies]
        return [
            (result, at)
            for result in results
            if result and graph.nodes[result]["type"].endswith(_TUPLE)
            for at in range(len(graph.items(graph.field(result, "fields"))))
        ]

    def apply(chosen: slice) -> str | None:
        graph = Graph(text)
        for result, at in reversed(tuples(graph)[chosen]):
            kind = graph.field(result, "ty") or graph.field(result, "struct_info_")
            for fields in {graph.field(result, "fields"), graph.field(kind, "fields")} - {None}:
                del graph.items(fields)[at : at + 1]
        return graph.text()

    return Edits(len(tuples(Graph(text))), apply)


def _bypass(which: int, text: str) -> Edits:
    """Drops `y = f(x)` and uses `x` for `y`."""
    original = Graph(text)
    links = []
    for binding in original.bindings():
        waiting, operands = [original.field(binding, "value")], []
        for index in waiting:
            if original.nodes[index]["type"].endswith((".Var", ".DataflowVar")):
                operands.append(index)
            elif inner := original.field(index, "args") or original.field(index, "fields"):
                waiting += original.items(inner)
        if operands:
            links.append((binding, original.field(binding, "var"), operands[which]))

    def apply(chosen: slice) -> str | None:
        graph, renames = Graph(text), dict[int, int]()
        for _, variable, operand in links[chosen]:
            renames[variable] = renames.get(operand, operand)
        graph.drop({binding for binding, _, _ in links[chosen]})
        for holder, key in [link for index in graph.reached() for link in graph.links(index)]:
            holder[key] = renames.get(holder[key], holder[key])
        return graph.text()

    return Edits(len(links), apply)
