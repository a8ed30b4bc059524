"""Settings from `[tool.tvm-repro]` in the nearest pyproject.toml."""

import tomllib
from dataclasses import fields
from pathlib import Path
from typing import Any

from tvm_repro.errors import UsageError
from tvm_repro.settings import Settings, typed_path

_PATHS = ("cache", "out", "repo")


def configured(start: Path) -> dict[str, Any]:
    """The settings' values, as they would be typed."""
    path = next(
        (file for folder in (start, *start.parents) if (file := folder / "pyproject.toml").is_file()), None
    )
    if not path:
        return {}
    try:
        tools = tomllib.loads(path.read_text("utf-8-sig")).get("tool")
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot read {path}: {error}") from None
    table = tools.get("tvm-repro", {}) if isinstance(tools, dict) else {}
    if not isinstance(table, dict):
        raise UsageError(f"{path}: tool.tvm-repro must be a table, which starts with [tool.tvm-repro]")
    names = {
        field.name.replace("_", "-").replace("packages", "with"): field.name for field in fields(Settings)
    }
    del names["repo-login"]
    values: dict[str, Any] = {}
    for key, value in table.items():
        if key not in names:
            raise UsageError(f"{path}: [tool.tvm-repro] has no setting {key!r}. It has: {', '.join(names)}.")
        if key == "sandbox" and value == "none":
            # A checkout may be a stranger's, and must not switch isolation off for itself.
            raise UsageError(f"{path}: a file cannot turn isolation off. Type --sandbox none instead.")
        if key in ("shared-cache", "upload", "scheduler"):
            raise UsageError(
                f"{path}: a file cannot choose where builds come from or go. Type --{key} instead."
            )
        if isinstance(value, dict) or (isinstance(value, list) and key != "with"):
            raise UsageError(f"{path}: {key} takes a single value")
        if key == "with":
            values["packages"] = [str(each) for each in (value if isinstance(value, list) else [value])]
        elif key in _PATHS and not (key == "repo" and ":" in str(value)):
            values[key] = str(path.parent / typed_path(str(value)))
        else:
            values[names[key]] = str(value)
    return values
