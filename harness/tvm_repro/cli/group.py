"""Gathers the commands, and runs the one that was typed."""

import importlib
import os
import pkgutil
from pathlib import Path

import click
from click.core import ParameterSource

from tvm_repro.cli import commands


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="tvm-repro", prog_name="tvm-repro")
@click.pass_context
def cli(context: click.Context) -> None:
    """Reproduce, compare and bisect Apache TVM bugs."""
    from tvm_repro.cli.config import configured

    values = configured(Path.cwd())
    context.default_map = dict.fromkeys(cli.commands, values)


for _module in pkgutil.iter_modules(commands.__path__, f"{commands.__name__}."):
    for _value in vars(importlib.import_module(_module.name)).values():
        if isinstance(_value, click.Command):
            cli.add_command(_value)


def run() -> int:
    """The command's exit status. Bad usage is shown here, and raises only SystemExit."""
    try:
        return cli(standalone_mode=False, color=False if os.environ.get("NO_COLOR") else None) or 0
    except click.Abort:
        raise KeyboardInterrupt from None
    except click.ClickException as error:
        error.show()
        if isinstance(error, click.BadParameter):
            _name_origin(error)
        raise SystemExit(error.exit_code) from None


def _name_origin(error: click.BadParameter) -> None:
    """click speaks of an option even when nobody typed it."""
    if error.ctx and error.param:
        source = error.ctx.get_parameter_source(error.param.name or "")
        if source is ParameterSource.DEFAULT_MAP:
            click.echo("It is set under [tool.tvm-repro] in pyproject.toml.", err=True)
        elif source is ParameterSource.ENVIRONMENT:
            click.echo(f"It is set by {error.param.envvar}.", err=True)
