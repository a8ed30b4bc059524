"""Stands on both sides of ccache for a unit that is in no group: ninja runs `launch`, which runs ccache,
which on a miss runs `miss`.

ccache sees only the plain command, so what it stores does not depend on which compiler `miss` takes.
This starts twice for each unit, so it imports little.
"""

# ruff: noqa: PTH108, PTH123

import json
import os
import sys
from collections.abc import Sequence

SOURCE = "../../source"
"""The checkout, seen from a project's build folder. Relative paths let ccache hit wherever that lies."""
FINGERPRINT_SUFFIX, GROUPED_SUFFIX = ".fingerprint", ".grouped"
PLAIN_SUFFIX, COMPILED_SUFFIX = ".plain", ".compiled"

_WITH_FILE = ("-o", "-c", "-MT", "-MF")


def shared_flags(command: Sequence[str]) -> list[str]:
    """A command without the parts that name its unit."""
    pairs = zip(command, ("", *command), strict=False)
    return [word for word, before in pairs if word not in (*_WITH_FILE, "-MD") and before not in _WITH_FILE]


def portable(command: Sequence[str], source: str, build: str) -> list[str]:
    """A command that is the same wherever the folders lie. Paths in its messages read as a wheel's do."""
    compiler, *words = (word.replace(source, SOURCE).replace(build, "..") for word in command)
    return [compiler, f"-fmacro-prefix-map={SOURCE}=/project", *words]


def launch(command: list[str]) -> int:
    settings = json.loads(os.environ["TVM_REPRO_LAUNCHER"])
    command = portable(command, settings["source"], settings["build"])
    output = _after(command, "-o")
    namespace = ""
    if os.access(output + FINGERPRINT_SUFFIX, os.F_OK):
        with open(output + FINGERPRINT_SUFFIX) as file:
            namespace = file.read()
    plain = os.access(output + PLAIN_SUFFIX, os.F_OK)
    os.environ["CCACHE_NAMESPACE"] = f"{namespace}-plain" if plain else namespace
    os.environ["TVM_REPRO_UNIT"] = json.dumps([command, plain])
    status = _run([settings["ccache"], *command])
    if os.access(output + COMPILED_SUFFIX, os.F_OK):
        os.unlink(output + COMPILED_SUFFIX)
        print(settings["compiled"] + _after(command, "-c").removeprefix(SOURCE + "/"))
    return status


def miss() -> int:
    command, plain = json.loads(os.environ["TVM_REPRO_UNIT"])
    default = json.loads(os.environ["TVM_REPRO_LAUNCHER"])["default"]
    open(_after(command, "-o") + COMPILED_SUFFIX, "w").close()
    if not default:
        return _run(command)
    if not plain and not _run(command, quiet=True):
        return 0
    # Only TVM's default compiler, at its default level, may call a unit broken.
    print("tvm-repro: compiling it with TVM's default compiler", file=sys.stderr)
    flags = [word for word in command[1:] if not word.startswith(("-W", "-Dalways_inline"))]
    return _run([default["c" if _after(command, "-c").endswith(".c") else "c++"], *flags, "-O2"])


def _after(command: list[str], flag: str) -> str:
    return command[command.index(flag) + 1]


def _run(command: list[str], quiet: bool = False) -> int:
    silence = [(os.POSIX_SPAWN_OPEN, 2, os.devnull, os.O_WRONLY, 0)] if quiet else []
    child = os.posix_spawn(command[0], command, os.environ, file_actions=silence)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status < 0 and not quiet:
        print(f"{command[0]} was killed by signal {-status}", file=sys.stderr)
    return int(status != 0)


if __name__ == "__main__":
    sys.exit(launch(sys.argv[2:]) if sys.argv[1] == "launch" else miss())
