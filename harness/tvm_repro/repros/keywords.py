"""The expressions of `-k`, as pytest reads them: words, joined by `and`, `or`, `not` and brackets."""

import ast
import re
from collections.abc import Sequence

from tvm_repro.errors import UsageError

_OPERATORS = ("and", "or", "not", "(", ")")


class Keywords:
    """One expression. A word matches a part of a test's name, class, file or folder, in any case."""

    def __init__(self, expression: str) -> None:
        self._tokens = re.findall(r"[()]|[^\s()]+", expression)
        python = [each if each in _OPERATORS else f"_{number}" for number, each in enumerate(self._tokens)]
        try:
            self._tree = ast.parse(" ".join(python), mode="eval").body
            self.matches([])
        except (SyntaxError, RecursionError, MemoryError):
            raise UsageError(
                f"-k {expression!r} is not an expression such as 'matmul and not cuda'"
            ) from None

    def matches(self, names: Sequence[str]) -> bool:
        def value(node: ast.expr) -> bool:
            if isinstance(node, ast.Name):
                return any(self._tokens[int(node.id[1:])].lower() in name.lower() for name in names)
            if isinstance(node, ast.UnaryOp):
                return not value(node.operand)
            if isinstance(node, ast.BoolOp):
                values = [value(each) for each in node.values]
                return all(values) if isinstance(node.op, ast.And) else any(values)
            raise SyntaxError

        return value(self._tree)
