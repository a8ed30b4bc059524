"""The TVM that one of the user's own interpreters imports."""

import os
from dataclasses import dataclass
from pathlib import Path

import msgspec

from tvm_repro import process
from tvm_repro.errors import UsageError

_INHERITED = ("PYTHONPATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "TVM_LIBRARY_PATH", "TVM_HOME")
_SYSTEM = tuple(map(Path, ("/usr", "/lib", "/lib64", "/bin")))
_LOOK = """
import json, os, site, sys
del sys.path[0]
import tvm
maps = open("/proc/self/maps").read().splitlines() if os.path.exists("/proc/self/maps") else []
folders = {os.path.dirname(line.split(maxsplit=5)[-1]) for line in maps if ".so" in line}
for module in list(sys.modules.values()):
    if "." not in getattr(module, "__name__", "."):
        folders.update(vars(module).get("__path__", []))
checkout = os.path.join(tvm.__path__[0], "..", "..")
folders.update(os.path.join(checkout, name) for name in ("include", "3rdparty", "lib", "build/lib"))
folders.update([*sys.path, sys.prefix, sys.base_prefix, os.path.realpath(sys.executable)])
print("\\n" + json.dumps({"visible": [os.path.abspath(f) for f in folders], "user_base": site.getuserbase()}))
"""


@dataclass(frozen=True)
class Installation:
    """An interpreter of the user's, and what it needs to import its TVM."""

    python: str
    visible: tuple[Path, ...]
    """What a sandbox must show for the import to work."""
    env: tuple[tuple[str, str], ...]


class _Found(msgspec.Struct):
    visible: list[str]
    user_base: str


def inspect(python: str) -> Installation:
    done = process.run([python, "-B", "-c", _LOOK], check=False)
    if done.returncode or not done.stdout.endswith(b"}\n"):
        last = (process.text(done.stderr).strip().splitlines() or [f"exit status {done.returncode}"])[-1]
        raise UsageError(f"env:{python} cannot import tvm: {last}")
    found = msgspec.json.decode(done.stdout.splitlines()[-1], type=_Found)
    visible: list[Path] = []
    for path in sorted(map(Path, found.visible)):
        covered = any(path.is_relative_to(parent) for parent in (*visible, *_SYSTEM))
        if path.exists() and not covered and not Path.home().is_relative_to(path):
            visible.append(path)
    env = {
        name: os.pathsep.join(
            str(Path(part).absolute()) for part in os.environ[name].split(os.pathsep) if part
        )
        for name in _INHERITED
        if name in os.environ
    }
    return Installation(python, tuple(visible), (*env.items(), ("PYTHONUSERBASE", found.user_base)))
