"""A tool that looks at the module before and after each pass.

It always notes a digest. Options add the module's text (`texts`) and what TVM's own checks say of it
(`checks`). With `until`, the run ends as the pass of that number starts.
"""

from __future__ import annotations

import os
from typing import Any

from .pass_hooks import listen
from .pass_watch import Note, Watch
from .shim_script import find

_MOST_TEXT = 12 << 20


class Trace(Watch):
    """Notes each module that goes into or comes out of a pass."""

    def __init__(self, options: dict[str, Any], note: Note) -> None:
        super().__init__(options, note)
        self._options = options
        self._checks = [next(filter(None, map(find, names)), None) for names in options.get("checks", ())]
        self._hash = find("tvm_ffi.structural_hash") or find("tvm.ir.structural_hash")
        self._seen: set[str] = set()
        self._events = 0
        self._room = _MOST_TEXT if options.get("texts") else 0

    def before(self, module: Any, info: Any) -> None:
        super().before(module, info)
        number = self.running[-1]["number"]
        self._record("before", module)
        if number == self._options.get("until"):
            os._exit(0)

    def after(self, module: Any, name: str) -> None:
        self.unwind_to(name)
        self._record("after", module)
        super().after(module, name)

    def _record(self, when: str, module: Any) -> None:
        digest = f"{self._hash(module):x}"
        if digest not in self._seen:
            self._seen.add(digest)
            self.note(f"module {digest}", {"problem": self._problem(module), "text": self._text(module)})
        event = {**self.running[-1], "when": when, "depth": len(self.running) - 1, "module": digest}
        self.note(f"event {self._events}", event)
        self._events += 1

    def _problem(self, module: Any) -> str | None:
        for check in filter(None, self._checks):
            try:
                if check(module) is False:
                    return f"{check.__name__} rejects it"
            except Exception as error:
                return str(error)[:2000]
        return None

    def _text(self, module: Any) -> str | None:
        if self._room <= 0:
            return None
        try:
            text = str(module.script())
        except Exception:
            return None
        self._room -= len(text)
        return text if self._room > 0 else None


def install(options: dict[str, Any], note: Note) -> None:
    listen(Trace(options, note))
