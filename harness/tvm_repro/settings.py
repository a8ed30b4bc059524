"""What the user chose, from flags, environment variables and `[tool.tvm-repro]`."""

import os
from dataclasses import dataclass, field
from pathlib import Path

import platformdirs

from tvm_repro.credentials import Login, split_login

MIB = 1 << 20
GIB = 1 << 30


def typed_path(text: str | Path) -> Path:
    """With `~` expanded. Unlike `Path.expanduser`, it leaves an unknown user's name alone."""
    return Path(os.path.expanduser(text))  # noqa: PTH111


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class Settings:
    """The options that all commands share."""

    cache: Path = field(default_factory=lambda: platformdirs.user_cache_path("tvm-repro"))
    cache_size: int = 30 * GIB
    out: Path = Path("out")
    repo: str | None = None
    """The user's TVM clone or a URL. None means a clone of upstream in the cache."""
    sandbox: str = "auto"
    base_image: str = "debian:bookworm-slim"
    jobs: int = field(default_factory=_cores)
    fresh: bool = False
    shims: bool = True
    timeout: float | None = None
    """Seconds for each case. None means the case's own limit, or the default."""
    memory: int = 4 * GIB
    packages: tuple[str, ...] = ()
    """Requirements that the user named with `--with`."""
    profile: str = "fast"
    shared_cache: str | None = None
    """An fsspec URL where builds are looked for."""
    upload: bool = False
    """Put new builds there too."""
    scheduler: str | None = None
    """The address of a Dask scheduler, whose workers then run and build."""
    keep_warm: float = 0
    """Seconds for which fork servers wait for another command. Commands have a default of their own."""
    repo_login: Login | None = None
    """The password that `repo` was given with. It is kept apart, so that `repo` can be shown and stored."""

    def __post_init__(self) -> None:
        url, login = split_login(self.repo or "")
        object.__setattr__(self, "repo", url or None)
        object.__setattr__(self, "repo_login", login or self.repo_login)

    @property
    def repo_folder(self) -> Path | None:
        """The user's clone, unless it is a URL."""
        return typed_path(self.repo) if self.repo and ":" not in self.repo else None
