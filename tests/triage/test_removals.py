import pytest
from packaging.version import Version

from tests.standins.reports import cell
from tests.standins.repository import Repository
from tvm_repro.history.repository import open_history
from tvm_repro.progress import Silent
from tvm_repro.store.cache import Cache
from tvm_repro.triage.model import Removal, Run
from tvm_repro.triage.removals import removal_in

RELEASES = {
    "0.10.0": {"ops/__init__.py": "from .old import (\n    Load,\n)", "tuner/__init__.py": ""},
    "0.11.0": {"ops/__init__.py": "from .new import *  # no Load", "ops/new.py": "def fold():"},
    "0.12.0rc0": {"ops/new.py": "def fold():\nclass Load:"},
    "0.26.0": {"ops/new.py": "", "tuner/__init__.py": None, "ops/lazy.py": ""},
}


@pytest.mark.parametrize(
    ("message", "removal"),
    [
        ("module 'tvm.ops' has no attribute 'Load'", Removal("tvm.ops.Load", "0.10.0")),
        ("cannot import name 'fold' from 'tvm.ops'", Removal("tvm.ops.fold", "0.11.0")),
        ("No module named 'tvm.tuner'", Removal("tvm.tuner", "0.11.0")),
        ("module 'tvm.ops' has no attribute 'lazy'", None),
        ("module 'tvm.ops' has no attribute 'typo'", None),
    ],
)
def test_the_tags_tell_which_release_was_the_last_to_have_a_name(tmp_path, message, removal):
    repository = Repository(tmp_path / "tvm")
    tags = {
        Version(version): repository.commit(version, {f"python/tvm/{p}": text for p, text in files.items()})
        for version, files in RELEASES.items()
    }
    history = open_history(str(repository.save()), Cache(tmp_path / "cache"), Silent())
    assert removal_in(Run(cell("0.26.0", "incompatible", reason=message), None), history, tags) == removal
