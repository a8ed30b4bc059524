"""Runs git on one repository, and reads trees and blobs in bulk."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from subprocess import CompletedProcess
from typing import TYPE_CHECKING

from tvm_repro import process
from tvm_repro.credentials import without_passwords
from tvm_repro.errors import MachineError, UnbuildableError

if TYPE_CHECKING:
    from tvm_repro.history.objects import Objects

SUBMODULE, SYMLINK, EXECUTABLE = "160000", "120000", "100755"

# The user's own settings stay, for their credentials, proxies and `insteadOf`. These would change answers.
_SETTINGS = {
    "apply.ignoreWhitespace": "no",
    "color.ui": "never",
    "core.attributesFile": "/dev/null",
    "core.fsmonitor": "false",
    "core.hooksPath": "/dev/null",
    "core.quotePath": "false",
    "core.splitIndex": "false",
    "gc.auto": "0",
    "http.lowSpeedLimit": "1",
    "http.lowSpeedTime": "60",
    "i18n.logOutputEncoding": "UTF-8",
    "maintenance.auto": "false",
}
# Set inside a git hook or `git bisect run`, where they would lead every command to that repository.
_LOCATIONS = (
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_DIR",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_WORK_TREE",
)
_ENVIRONMENT = {
    # A private repository must store its objects as TVM's does.
    "GIT_DEFAULT_HASH": "sha1",
    "GIT_LITERAL_PATHSPECS": "0",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_TERMINAL_PROMPT": "0",
    "LC_ALL": "C",
}
_BLOBS_AT_ONCE = 500
_EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
_RAW = ("-r", "-z", "--no-renames", "--ignore-submodules=none")
_RAW_ROW = re.compile(r":[0-7]{6} [0-7]{6} [0-9a-f]{40} [0-9a-f]{40} \w")
_PATCH_OPTION = re.compile(r"-p|--patch|--binary|--numstat|-U[0-9]+|--unified=[0-9]+")


@dataclass(frozen=True, slots=True)
class File:
    """An entry of a tree."""

    mode: str
    id: str
    """Its blob, or for a submodule the pinned commit."""


@dataclass(frozen=True, slots=True)
class Change:
    """A path at which two trees differ."""

    path: str
    old: File | None
    new: File | None


@dataclass(frozen=True)
class Git:
    """The git command, on one repository."""

    folder: Path
    settings: tuple[str, ...] = field(default=(), repr=False)
    """Configuration beyond the repository's own, as `key=value`. It may hold passwords."""

    @cached_property
    def objects(self) -> "Objects":
        """For a private repository only."""
        from tvm_repro.history.objects import Objects

        return Objects(self.folder, self._environment)

    @cached_property
    def partial(self) -> str | None:
        """The remote that has the files which a partial clone lacks."""
        promised = (re.fullmatch(r"remote\.(.+)\.promisor=true", row) for row in self.settings)
        return next((found[1] for found in promised if found), None)

    @cached_property
    def _environment(self) -> dict[str, str]:
        """Settings go in variables, since any user can read a command line."""
        settings = [*_SETTINGS.items(), *(row.split("=", 1) for row in self.settings)]
        first = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
        variables = {**_ENVIRONMENT, "GIT_CONFIG_COUNT": str(first + len(settings))}
        for number, (key, value) in enumerate(settings, first):
            variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return variables

    def attempt(
        self, *arguments: str | Path, stdin: bytes = b"", env: Mapping[str, str] | None = None
    ) -> CompletedProcess[bytes]:
        if self.partial and arguments[0] == "diff-tree":
            self._fetch_for_diff(list(map(str, arguments)), stdin)
        inherited = {name: value for name, value in os.environ.items() if name not in _LOCATIONS}
        # Named, a bare repository is accepted whoever owns it and whatever safe.bareRepository says.
        where = ["--git-dir=."] if (self.folder / "HEAD").is_file() else []
        return process.run(
            ["git", "-C", self.folder, *where, *arguments],
            env={**inherited, **self._environment, **(env or {})},
            stdin=stdin,
            check=False,
            brief=not self.partial and arguments[0] not in ("clone", "fetch"),
        )

    def run(self, *arguments: str | Path, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> bytes:
        done = self.attempt(*arguments, stdin=stdin, env=env)
        if done.returncode:
            raise MachineError(f"`git {arguments[0]}` failed in {self.folder}: {complaint(done)}")
        return done.stdout

    def line(self, *arguments: str | Path, env: Mapping[str, str] | None = None) -> str:
        return os.fsdecode(self.run(*arguments, env=env)).removesuffix("\n")

    def ask(self, *arguments: str | Path) -> str | None:
        """The output of a command that fails when the answer is no."""
        done = self.attempt(*arguments)
        return None if done.returncode else os.fsdecode(done.stdout).removesuffix("\n")

    def commit(self, name: str) -> str | None:
        ask = ("rev-parse", "--verify", "--quiet", "--end-of-options")
        # A name such as `:/text` would swallow the suffix.
        plain = self.ask(*ask, name) if ":" in name else name
        return self.ask(*ask, f"{plain}^{{commit}}") if plain and not plain.startswith("^") else None

    def config(self, pattern: str, *source: str) -> list[tuple[str, str]]:
        found = self.ask("config", *source, "--null", "--get-regexp", pattern) or ""
        return [(key, value) for key, _, value in (row.partition("\n") for row in found.split("\0") if row)]

    def files(self, tree: str, *folders: str) -> dict[str, File]:
        """Every file and submodule of a tree or commit, or those under some folders."""
        found = {}
        for row in fields(self.run("ls-tree", "-rz", tree, "--", *folders)):
            about, _, path = row.partition("\t")
            if not {"", ".", "..", ".git"}.isdisjoint(path.split("/")):
                raise UnbuildableError(f"{tree[:10]} holds a path that git would not check out: {path!r}")
            mode, _, blob = about.split()
            found[path] = File(mode, blob)
        return found

    def changes(self, pairs: Sequence[tuple[str, str]]) -> list[list[Change]]:
        """What differs between the old and the new commit of each pair."""
        asked = "".join(f"{new} {old}\n" for old, new in pairs).encode()
        found: list[list[Change]] = []
        rows = iter(fields(self.run("diff-tree", "--stdin", "--always", *_RAW, stdin=asked)))
        for row in rows:
            if row.startswith(":"):
                found[-1].append(_change(row, next(rows)))
            else:
                found.append([])
        return found

    def difference(self, old: str, new: str, *pathspecs: str) -> list[Change]:
        """What differs between two trees or commits."""
        if old == new:
            return []
        rows = iter(fields(self.run("diff-tree", *_RAW, old, new, "--", *pathspecs)))
        return [_change(row, next(rows)) for row in rows]

    def patch(self, old: str, new: str, paths: Sequence[str], folder: str = "") -> bytes:
        """The diff of two trees at some paths, written as if the repository lay in `folder`."""
        if not paths:
            return b""
        prefix = f"{folder}/" if folder else ""
        options = ("--binary", "--full-index", f"--src-prefix=a/{prefix}", f"--dst-prefix=b/{prefix}")
        literal = (f":(literal){path}" for path in paths)
        return self.run("diff-tree", "-r", "-p", *options, old, new, "--", *literal)

    def fetch_files(self, tree: str, pathspecs: Sequence[str]) -> None:
        """Get at once the files that a partial clone lacks. Left to itself, git asks for each alone."""
        if self.partial and pathspecs:
            changes = self.difference(_EMPTY_TREE, tree, *pathspecs)
            self._fetch_blobs(each.new.id for each in changes if each.new and each.new.mode != SUBMODULE)

    def blobs(self, ids: Iterable[str]) -> Iterator[bytes]:
        wanted = list(ids)
        self._fetch_blobs(wanted)
        for first in range(0, len(wanted), _BLOBS_AT_ONCE):
            batch = wanted[first : first + _BLOBS_AT_ONCE]
            output = self.run("cat-file", "--batch", stdin="\n".join(batch).encode())
            position = 0
            for blob in batch:
                start = output.index(b"\n", position) + 1
                size = output[position:start].split()[-1]
                if not size.isdigit():
                    raise MachineError(f"the clone lacks the object {blob}. Run `git fsck` in it.")
                position = start + int(size) + 1
                yield output[start : position - 1]

    def _fetch_for_diff(self, arguments: Sequence[str], stdin: bytes) -> None:
        """If a `diff-tree` will read files, ask it first for their ids alone."""
        command, *rest = (word for word in arguments if not _PATCH_OPTION.fullmatch(word))
        if len(rest) + 1 < len(arguments):
            listing = self.attempt(command, "-r", "--raw", "--no-abbrev", *rest, stdin=stdin).stdout
            changes = [_change(row, "") for row in _RAW_ROW.findall(os.fsdecode(listing))]
            files = (file for change in changes for file in (change.old, change.new))
            self._fetch_blobs(file.id for file in files if file and file.mode != SUBMODULE)

    def _fetch_blobs(self, ids: Iterable[str]) -> None:
        if not self.partial:
            return
        # Without our settings, git knows of no remote, and only says what is missing.
        listing = Git(self.folder).run("cat-file", "--batch-check", stdin="\n".join(set(ids)).encode())
        if missing := re.findall(rb"(\w+) missing", listing):
            options = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--stdin")
            git = Git(self.folder, (*self.settings, "fetch.negotiationAlgorithm=noop"))
            done = git.attempt(
                "fetch", *options, "--filter=blob:none", "--", self.partial, stdin=b"\n".join(missing)
            )
            if done.returncode:
                raise MachineError(
                    f"cannot fetch the files that the partial clone lacks. Check the network.\n"
                    f"git said: {complaint(done)}"
                )


def fields(output: bytes) -> list[str]:
    """The fields of output that `-z` separates."""
    return list(filter(None, os.fsdecode(output).split("\0")))


def complaint(done: CompletedProcess[bytes]) -> str:
    """What git said, on one line and without the credentials of any URL."""
    return " ".join(without_passwords(process.text(done.stderr)).split())


def _change(row: str, path: str) -> Change:
    old_mode, new_mode, old, new, _ = row[1:].split()
    return Change(path, _file(old_mode, old), _file(new_mode, new))


def _file(mode: str, blob: str) -> File | None:
    return File(mode, blob) if int(mode) else None
