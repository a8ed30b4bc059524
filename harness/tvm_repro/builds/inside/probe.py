"""Prints where each tool is, with a stamp that changes when the tool does.

Arguments: the tools' names, and the LLVM versions to prefer, each joined by commas.
"""

import json
import os
import platform
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

_VERSIONED = ("clang", "clang++", "ld.lld", "llvm-config")


def find(name: str, versions: list[str]) -> str | None:
    if name == "Python.h":
        header = Path(sysconfig.get_path("include"), name)
        return str(header) if header.exists() else None
    # Not ccache's links that pose as compilers: the builder calls ccache itself.
    path = os.pathsep.join(folder for folder in os.get_exec_path() if Path(folder).name != "ccache")
    names = [*(f"{name}-{version}" for version in versions if name in _VERSIONED), name]
    found = filter(None, (shutil.which(candidate, path=path) for candidate in names))
    return next((tool for tool in found if name != "llvm-config" or has_headers(tool, versions)), None)


def has_headers(config: str, versions: list[str]) -> bool:
    """llvm-config is also installed without the headers, and in versions that TVM refuses."""
    said = subprocess.run([config, "--version", "--includedir"], capture_output=True, text=True).stdout
    version, _, folder = said.strip().partition("\n")
    major = version.partition(".")[0]
    return major.isdigit() and int(major) >= min(map(int, versions)) and Path(folder, "llvm/IR").is_dir()


def stamp(tool: str) -> str:
    status = Path(tool).stat()
    return f"{Path(tool).resolve()} {status.st_size} {int(status.st_mtime)}"


if __name__ == "__main__":
    wanted, preferred = (argument.split(",") for argument in sys.argv[1:])
    tools = {name: find(name, preferred) for name in wanted}
    stamps = {name: (tool, stamp(tool)) for name, tool in tools.items() if tool}
    if config := tools.get("llvm-config"):
        stamps["llvm"] = (config, subprocess.check_output([config, "--version"], text=True).strip())
    print(json.dumps(stamps | {"libc": platform.libc_ver()}))
