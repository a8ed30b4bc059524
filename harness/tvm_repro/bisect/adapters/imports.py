"""Sees, with no run, that a transplanted file imports what its host lacks."""

import re
from collections.abc import Callable, Iterable

from tvm_repro.bisect.adapters.texts import Files

_IMPORT = re.compile(rb"^from (tvm(?:\.\w+)+) import ([\w, ]+)$", re.MULTILINE)


def imports_missing(
    path: str, text: bytes | None, host_text: bytes | None, read: Callable[[Iterable[str]], Files]
) -> bool:
    """Only plain imports that the host's own file does not have are looked at, so False promises nothing."""
    if not (text and path.endswith(".py")):
        return False
    for module, names in set(_IMPORT.findall(text)) - set(_IMPORT.findall(host_text or b"")):
        stem = f"python/{module.decode().replace('.', '/')}"
        parent = f"{stem.rpartition('/')[0]}/__init__.py"
        files = read([f"{stem}.py", f"{stem}/__init__.py", parent])
        if source := files.get(f"{stem}.py"):
            wanted = {name.split()[0] for name in names.split(b",") if name.strip()}
            if not wanted.issubset(re.findall(rb"\w+", source)) and not _is_dynamic(source):
                return True
        elif f"{stem}.py" in files and files.get(f"{stem}/__init__.py") is None:
            package = files.get(parent)
            if package is not None and not _is_dynamic(package):
                return True
    return False


def _is_dynamic(source: bytes) -> bool:
    return bool(re.search(rb"import \*|__getattr__|init_ffi_api|sys\.modules", source))
