"""Where settings come from, and the command's own surface."""

import subprocess
import sys

import pytest

from tests.support import COMMAND, no_docker, write


@pytest.fixture
def cli(cli):
    del cli.env["TVM_REPRO_CACHE"]
    cli.env |= no_docker(cli.folder) | {"XDG_CACHE_HOME": str(cli.folder / "default")}
    return cli


def test_a_flag_beats_a_variable_which_beats_the_file_which_beats_the_default(cli):
    def cache(*options, **env):
        return cli("cache", *options, env=env).stdout.rpartition(" in ")[2].partition(",")[0]

    top = cli.folder
    assert cache() == f"{top}/default/tvm-repro"
    (top / "pyproject.toml").write_bytes('[tool.tvm-repro]\r\ncache = "fichier é"\r\n'.encode("utf-8-sig"))
    (top / "below").mkdir()
    cli.folder = top / "below"
    assert cache() == f"{top}/fichier é"
    assert cache(TVM_REPRO_CACHE="variable") == "variable"
    assert cache("--cache", "flag", TVM_REPRO_CACHE="variable") == "flag"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("colour = 1", "no setting 'colour'"),
        ('sandbox = "none"', "cannot turn isolation off"),
        ('shared-cache = "theirs"', "Type --shared-cache"),
        ('out = ["a"]', "single value"),
        ("jobs = ", "cannot read"),
        ("jobs = 0", "pyproject.toml"),
        ('timeout = "99999999h"', "too large"),
        ('memory = "much"', "such as 500M"),
        ('with = ["a @ file:///a.whl"]', "is a URL"),
    ],
)
def test_a_bad_setting_is_refused_with_its_cause(cli, line, words):
    write(cli.folder / "pyproject.toml", f"[tool.tvm-repro]\n{line}\n")
    done = cli("cache")
    assert (done.returncode, words in done.stderr) == (2, True), done.stderr


def test_bash_completes_commands_and_choices():
    script = f"""
    eval "$(_TVM_REPRO_COMPLETE=bash_source {COMMAND})"
    for line in "tvm-repro doc" "tvm-repro run --sandbox bw"; do
      COMP_WORDS=($line) COMPREPLY=(); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
      _tvm_repro_completion {COMMAND}; echo "${{COMPREPLY[@]}}"
    done
    """
    assert subprocess.check_output(["bash", "-c", script], text=True).split() == ["doctor", "bwrap"]


def test_help_imports_nothing_heavy():
    code = "import sys, tvm_repro.cli.group; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"docker", "github", "jinja2", "msgspec", "numpy", "sqlite3"}.intersection(loaded)
