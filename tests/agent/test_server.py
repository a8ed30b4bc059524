"""The fork server, started by hand."""

import shutil
import subprocess
import sys
from pathlib import Path

from tvm_repro import agent


def test_a_server_whose_folder_is_gone_empties_no_other(tmp_path):
    """That happens when a command ends while its server starts. Python would then try TEMP, and /tmp."""
    (kept := tmp_path / "other/kept").parent.mkdir()
    kept.touch()
    env = {"TMPDIR": str(tmp_path / "gone"), "TEMP": str(kept.parent)}
    launcher = shutil.copytree(Path(agent.__file__).parent, tmp_path / "agent") / "launcher.py"
    done = subprocess.run(
        [sys.executable, "-B", launcher], env=env, input=b"", capture_output=True, timeout=60
    )
    assert (done.returncode, kept.exists()) == (0, True)
