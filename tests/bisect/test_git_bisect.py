"""The entry point's exit statuses, which `git bisect run` takes for verdicts."""

import pytest

from tests.support import write


def with_broken(module, statement, folder):
    """Variables under which importing one of the command's modules runs a statement."""
    hook = f"""
        import sys

        class Finder:
            def find_spec(self, name, path, target=None):
                if name == {module!r}:
                    {statement}

        sys.meta_path.insert(0, Finder())
    """
    return {"PYTHONPATH": str(write(folder / "hooks/sitecustomize.py", hook).parent)}


@pytest.mark.parametrize(("command", "status"), [("probe", 128), ("run", 3)])
def test_a_crash_of_the_harness_is_never_taken_for_an_answer(cli, tmp_path, command, status):
    env = with_broken("tvm_repro.runs.workbench", "raise ZeroDivisionError", tmp_path)
    with cli.start(command, "20260/fold_constant", "--tvm", "0.26.0", env=env) as process:
        assert "a bug of tvm-repro" in process.communicate()[1]
    assert process.returncode == status


def test_ctrl_c_while_the_command_loads_gives_one_line(cli, tmp_path):
    done = cli("run", env=with_broken("click", "raise KeyboardInterrupt", tmp_path))
    assert (done.returncode, done.stderr) == (130, "tvm-repro: interrupted\n")
