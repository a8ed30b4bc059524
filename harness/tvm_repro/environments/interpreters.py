"""The TVM that one of the user's own interpreters imports."""

import os
import time
from dataclasses import dataclass
from pathlib import Path

import msgspec

from tvm_repro import process
from tvm_repro.errors import UsageError
from tvm_repro.store.cache import Cache
from tvm_repro.store.keys import key_of
from tvm_repro.store.stamps import stamp_of

_INHERITED = ("PYTHONPATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "TVM_LIBRARY_PATH", "TVM_HOME")
_SYSTEM = tuple(map(Path, ("/usr", "/lib", "/lib64", "/bin")))
_LOOK = """
import glob, json, os, site, sys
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
sources = [tvm.__file__, sys.executable, *(line.split(maxsplit=5)[-1] for line in maps if ".so" in line)]
sources += [file for folder in sys.path for file in glob.glob(os.path.join(glob.escape(folder), "*.pth"))]
found = {"visible": [os.path.abspath(f) for f in folders], "sources": sorted(set(sources))}
found |= {"loads": [name for name in sys.modules if "." not in name], "user_base": site.getuserbase()}
print("\\n" + json.dumps(found))
"""


@dataclass(frozen=True)
class Installation:
    """An interpreter of the user's, and what it needs to import its TVM."""

    python: str
    visible: tuple[Path, ...]
    """What a sandbox must show for the import to work."""
    env: tuple[tuple[str, str], ...]
    loads: frozenset[str]
    """The top-level modules that `import tvm` loads."""


class _Found(msgspec.Struct):
    visible: list[str]
    sources: list[str]
    loads: list[str]
    user_base: str
    stamp: str | None = None


def _look(python: str) -> _Found:
    started = time.time()
    done = process.run([python, "-B", "-c", _LOOK], check=False)
    if done.returncode or not done.stdout.endswith(b"}\n"):
        last = (process.text(done.stderr).strip().splitlines() or [f"exit status {done.returncode}"])[-1]
        raise UsageError(f"env:{python} cannot import tvm: {last}")
    found = msgspec.json.decode(done.stdout.splitlines()[-1], type=_Found)
    found.stamp = stamp_of([*found.visible, *found.sources], started)
    return found


def inspect(python: str, cache: Cache | None = None) -> Installation:
    """It takes an import of TVM, so the answer is remembered until a library or a folder changes."""
    env = {
        name: os.pathsep.join(
            str(Path(part).absolute()) for part in os.environ[name].split(os.pathsep) if part
        )
        for name in _INHERITED
        if name in os.environ
    }
    fact = f"interpreter-{key_of(ascii((python, env, _LOOK)))}"
    found = cache.recall(fact, _Found) if cache else None
    if not found or found.stamp != stamp_of([*found.visible, *found.sources]):
        found = _look(python)
        if cache:
            cache.remember(fact, found)
    visible: list[Path] = []
    for path in sorted(map(Path, found.visible)):
        covered = any(path.is_relative_to(parent) for parent in (*visible, *_SYSTEM))
        if path.exists() and not covered and not Path.home().is_relative_to(path):
            visible.append(path)
    variables = (*env.items(), ("PYTHONUSERBASE", found.user_base))
    return Installation(python, tuple(visible), variables, frozenset(found.loads))
