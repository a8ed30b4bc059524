"""Which files a diff changes, and in which repository it was made."""

import os
import posixpath
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from tvm_repro import process
from tvm_repro.data import table
from tvm_repro.environments.series import Diff
from tvm_repro.errors import UsageError


@dataclass(frozen=True)
class Touched:
    """The files of a diff, spelled as it spells them."""

    files: Mapping[str, str]
    """Each one's path, and the path that it had before."""
    submodule: str
    """The submodule that it was made in, which its Python package gives away. Empty for TVM itself."""

    def whole_path(self, path: str) -> str:
        return posixpath.join(self.submodule, path)

    def whole_paths(self) -> list[str]:
        """From TVM's root, and both paths of a file that moves."""
        return list(map(self.whole_path, dict.fromkeys([*self.files, *self.files.values()])))


@lru_cache(maxsize=16)
def touched_by(diff: Diff) -> Touched:
    new = old = _listed(diff)
    if b"\nrename from " in diff.text or b"\ncopy from " in diff.text:
        old = _listed(diff, "--reverse")[::-1]
    for path in (*new, *old):
        if path.startswith(("/", "tvm/", "tvm_")) or ".." in Path(path).parts:
            raise UsageError(f"{diff.name} changes {path}, but paths must look like a/python/tvm/...")
    homes = (
        home
        for package, home in table("paths")["packages"].items()
        if any(path.startswith(f"python/{package}/") for path in new)
    )
    # A mailbox of patches may name a file again, after it has moved.
    return Touched(dict(reversed(list(zip(new, old, strict=True)))), next(homes, ""))


def git_apply(diff: Diff, folder: Path, *options: str) -> tuple[bytes, str]:
    """Run `git apply` outside any repository. Gives its output, and its complaint if it failed."""
    # No repository and no configuration: either would change how paths and white space are read.
    env = {"PATH": os.environ.get("PATH", os.defpath), "GIT_DIR": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    command = ["git", "apply", f"-p{diff.strip}", "--whitespace=nowarn", *options]
    done = process.run(command, cwd=folder, env=env, stdin=diff.text, check=False, brief=True)
    return done.stdout, process.text(done.stderr) if done.returncode else ""


def _listed(diff: Diff, *options: str) -> list[str]:
    listing, problem = git_apply(diff, Path("/"), "--numstat", "-z", *options)
    if problem:
        raise UsageError(f"{diff.name} is not a valid patch: {problem.removeprefix('error: ').strip()}")
    return [line.split("\t", 2)[2] for line in os.fsdecode(listing).split("\0") if line]
