"""The options that commands share. Each can also come from the environment or `[tool.tvm-repro]`."""

import functools
import re
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from tvm_repro.settings import Settings

Command = Callable[..., int | None]


class Quantity(click.ParamType):  # type: ignore[type-arg]
    """A number with a unit, such as `4G` or `30m`."""

    def __init__(self, name: str, units: dict[str, int], example: str, most: int, zero: bool = False) -> None:
        self.name, self._units, self._example, self._most, self._zero = name, units, example, most, zero

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        found = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) *([a-z]?)(?:i?b)?", str(value).strip().lower())
        if not found or found[2] not in self._units or not (float(found[1]) or self._zero):
            least = "" if self._zero else " above zero"
            self.fail(f"{value!r} is not a {self.name}{least}, such as {self._example}", param, ctx)
        number = float(found[1]) * self._units[found[2]]
        if number > self._most:
            self.fail(f"{value!r} is too large; give a {self.name} such as {self._example}", param, ctx)
        return int(number) if number.is_integer() or self.name == "size" else number


_BYTES = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40}
SIZE = Quantity("size", _BYTES, "500M or 4G", most=1 << 50)
_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600}
DURATION = Quantity("duration", _SECONDS, "90s or 30m", most=48 * 3600)
FOLDER = click.Path(file_okay=False, path_type=Path)
_UNSET: dict[str, Any] = {"default": None}


def _requirements(context: click.Context, param: click.Parameter, values: tuple[str, ...]) -> tuple[str, ...]:
    for value in values:
        from packaging.requirements import InvalidRequirement, Requirement

        try:
            if Requirement(value).url:
                raise click.BadParameter(f"{value!r} is a URL; name a package of the index")
        except InvalidRequirement:
            raise click.BadParameter(
                f"{value!r} is not a requirement, such as scipy or onnx==1.18.0"
            ) from None
    return values


def _option(*names: str, **attributes: Any) -> Callable[[Command], Command]:
    variable = "TVM_REPRO_" + names[0].partition("/")[0].removeprefix("--").upper().replace("-", "_")
    return click.option(*names, envvar=variable, **attributes)


_SHARED = (
    _option("--repo", metavar="PATH_OR_URL", help="The TVM clone. By default one is made in the cache."),
    _option("--sandbox", type=click.Choice(["auto", "docker", "bwrap", "none"]), help="Default: auto."),
    _option("--cache", type=FOLDER, help="Where environments and results are kept."),
    _option("--cache-size", type=SIZE, help="The cache is pruned to this size. Default: 30G."),
    _option("--out", type=FOLDER, help="Where reports and logs go. Default: out."),
    _option("--jobs", "-j", type=click.IntRange(1, 1024), metavar="N", help="Default: one for each core."),
    _option("--fresh", is_flag=True, help="Run again instead of using stored results."),
    _option(
        "--shims/--no-shims", help="Bridge TVM's renames where a script needs it. Default: on.", **_UNSET
    ),
    _option("--timeout", type=DURATION, help="For each case. Default: its own limit, or 60s."),
    _option(
        "--keep-warm",
        type=Quantity("duration", _SECONDS, "0 or 10m", most=8 * 3600, zero=True),
        default="5m",
        help="Keep TVM imported this long for the next command. Default: 5m.",
    ),
    _option("--memory", type=SIZE, help="For each case. Default: 4G."),
    _option(
        "--with",
        "packages",
        multiple=True,
        metavar="PACKAGE",
        callback=_requirements,
        help="Install this too.",
    ),
    _option("--profile", type=click.Choice(["fast", "release"]), help="For source builds. Default: fast."),
    _option("--shared-cache", metavar="URL", help="Take finished builds from this folder or fsspec URL."),
    _option("--upload", is_flag=True, help="Put builds into the shared cache."),
    _option("--scheduler", metavar="ADDRESS", help="Run and build on the workers of this Dask scheduler."),
    _option("--base-image", metavar="IMAGE", help="A Debian 12 image for Docker to start from."),
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the report as JSON on stdout.")
tvm_option = click.option(
    "--tvm",
    "tvms",
    multiple=True,
    metavar="SPEC",
    help="0.26.0, latest, releases, git:REV, pr:N, worktree or env:PYTHON; add +PATCH, +pr:N or +git:REV.",
)


def test_options(command: Command) -> Command:
    """Give a command the arguments `keyword` and `junit`, which choose among pytest tests."""
    keyword = click.option(
        "-k", "keyword", metavar="EXPRESSION", help="Only the tests that match, as in pytest."
    )
    file = click.Path(dir_okay=False, path_type=Path)
    junit = click.option(
        "--junit", type=file, metavar="FILE", help="The tests that failed in this JUnit report."
    )
    return keyword(junit(command))


def settings_from(words: list[str], configured: dict[str, Any]) -> Settings:
    """What a command would get from these options, the environment, and a file's values."""
    found: list[Settings] = []
    command = click.command()(with_settings(lambda settings: found.append(settings)))
    command.main(words, "tvm-repro", standalone_mode=False, default_map=configured)
    return found[0]


def with_settings(command: Command) -> Command:
    """Give a command the shared options as its `settings` argument, and exit with what it returns."""

    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:
        given = {field.name: arguments.pop(field.name, None) for field in fields(Settings)}
        settings = Settings(**{name: value for name, value in given.items() if value is not None})
        click.get_current_context().exit(command(settings=settings, **arguments) or 0)

    own = wrapper.__dict__.pop("__click_params__", [])
    decorated: Command = wrapper
    for option in reversed(_SHARED):
        decorated = option(decorated)
    decorated.__dict__["__click_params__"] += own
    return decorated
