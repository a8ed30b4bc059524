"""Writes wheels, such as a TVM release that has its core in the real `apache-tvm-tirx`."""

import os
import zipfile

from tvm_repro.environments.index import uv_environment

SPLIT_VERSION = "0.28.0"
CORE = "apache-tvm-tirx>=0.1.0a4"

_INIT = """\
import tvm_tirx
from tvm_tirx.tirx import compile

from . import te
"""
# As much of `te` as the health check uses.
_TE = """\
from tvm_tirx.script import tirx as T


def placeholder(*_):
    return None


compute = placeholder


def create_function(_):
    @T.function
    def main(source: T.Tensor((4,), "float32"), result: T.Tensor((4,), "float32")):
        for index in range(4):
            result[index] = source[index] + T.float32(1)

    return main
"""
SPLIT_FILES = {"tvm/__init__.py": _INIT, "tvm/te.py": _TE}


def write_wheel(folder, name, version, files, requires=()):
    stem = f"{name.replace('-', '_')}-{version}"
    about = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    about += [f"Requires-Dist: {line}" for line in requires]
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path := folder / f"{stem}-py3-none-any.whl", "w") as archive:
        for inside, text in files.items():
            archive.writestr(inside, text)
        archive.writestr(f"{stem}.dist-info/METADATA", "\n".join(about) + "\n")
        archive.writestr(
            f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        archive.writestr(f"{stem}.dist-info/RECORD", "")
    return path


def split_release(folder, version=SPLIT_VERSION, files=SPLIT_FILES, requires=(CORE, "numpy")):
    """Write a release, and return the variables that add it to the package index.

    An installed release is kept by its version, in a cache that tests share. So a wheel with other contents
    needs another version, or `own_wheels`.
    """
    write_wheel(folder, "apache-tvm", version, files, requires)
    usual = uv_environment(os.environ).get("UV_FIND_LINKS")
    return {"UV_FIND_LINKS": ",".join(filter(None, [str(folder), usual]))}


def own_wheels(settings):
    """Keep what a test installs out of the shared cache, and make it list the releases anew."""
    wheels = settings.cache / "entries/wheels"
    shared = wheels.resolve()
    wheels.unlink()
    wheels.mkdir()
    for entry in shared.glob("*/"):
        (wheels / entry.name).symlink_to(entry)
    for fact in settings.cache.glob("facts/releases-*"):
        fact.unlink()
    return settings
