"""`pytest repros/ --tvm SPEC` runs each cell as a test.

pytest loads this in every project, so it imports nothing and collects nothing until --tvm is given.
"""

from collections.abc import Generator

import pytest


# Not `wrapper`, which would break every run of a project with an older pluggy.
@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests(parser: pytest.Parser) -> Generator[None]:
    """Adds the options after the project has added its own, and none if it has a --tvm."""
    yield
    options = {
        "--tvm": ("SPEC", "Run each repro as a test on this TVM. May be repeated."),
        "--tvm-with": ("PACKAGE", "Install this too. May be repeated."),
        "--tvm-sandbox": ("NAME", "auto, docker, bwrap or none."),
        "--tvm-repo": ("PATH_OR_URL", "The TVM clone."),
        "--tvm-cache": ("DIR", "Where environments and results are kept."),
        "--tvm-out": ("DIR", "Where logs go."),
    }
    ours = [f"{name}=" for name in (*options, "--tvm-fresh")]
    if parser.parse_known_and_unknown_args(ours)[1] != ours:
        return
    group = parser.getgroup("tvm-repro", "Apache TVM repros")
    for name, (metavar, text) in options.items():
        setting = name.removeprefix("--tvm").lstrip("-") or "tvm"
        if setting in ("tvm", "with"):
            group.addoption(name, dest=f"tvm_repro_{setting}", action="append", metavar=metavar, help=text)
        else:
            group.addoption(name, dest=f"tvm_repro_{setting}", metavar=metavar, help=text)
    group.addoption("--tvm-fresh", dest="tvm_repro_fresh", action="store_true", help="Use no stored results.")


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("tvm_repro_tvm", None):
        from tvm_repro.pytest_plugin.cells import Corpus

        config.pluginmanager.register(Corpus(config), "tvm-repro-corpus")
