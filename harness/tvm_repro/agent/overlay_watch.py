"""Notes, as a script ends, what each overlay in the process has seen."""

from __future__ import annotations

import atexit
import ctypes
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any


def install(options: dict[str, Any], note: Callable[[str, Any], None]) -> None:
    def report() -> None:
        note("overlay", _accounts(options["originals"]))

    # Now as well, since the script may crash.
    report()
    atexit.register(report)


def _accounts(originals: str) -> list[dict[str, Any]]:
    accounts = []
    for package in getattr(sys.modules.get("tvm"), "__path__", ()):
        for covered in sorted(Path(package, "lib", originals).iterdir()):
            library = ctypes.CDLL(str(Path(package, "lib", covered.name)), os.RTLD_NOLOAD)
            library.overlay_registrations.restype = ctypes.c_char_p
            accounts.append(
                {
                    "reached": bool(ctypes.c_byte.in_dll(library, "overlay_reached").value),
                    "sealed": bool(ctypes.c_byte.in_dll(library, "overlay_sealed").value),
                    "registrations": library.overlay_registrations().decode("utf-8", "replace").splitlines(),
                }
            )
    return accounts
