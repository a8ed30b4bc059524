"""Fork servers that outlive a command."""

import os
import stat
import tempfile
import time
import venv
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from tests.support import eventually, write
from tvm_repro.environments.packages import layers_of
from tvm_repro.environments.specs import parse_spec
from tvm_repro.repros.case import File, make_case
from tvm_repro.runs import parents, warm
from tvm_repro.runs.jobs import Job
from tvm_repro.runs.workbench import open_workbench
from tvm_repro.store import stamps
from tvm_repro.store.cache import Cache

# Forks of one parent share their hash seed.
WHOSE = "import tvm\nassert tvm.runtime.ShapeTuple([1])\nprint(hash('parent'))\n"


@pytest.fixture
def sockets(settings, monkeypatch):
    """Lists the sockets of parked servers. None of those outlives the test."""
    # pytest's folders are too long for a socket's name.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        monkeypatch.setenv("XDG_RUNTIME_DIR", folder)
        yield lambda: list(Path(folder).glob("*/*"))
        with closing(Cache(settings.cache)) as cache:
            warm.end_all(cache)
    assert eventually(lambda: not keepers())


def keepers():
    found = []
    for child in psutil.Process().children():
        try:
            if "tvm_repro.runs.keeper" in child.cmdline():
                found.append(child)
        except psutil.NoSuchProcess:
            continue
    return found


def command(settings, source=WHOSE, spec="0.26.0", trusted=True, **changes):
    """What a script prints, in a workbench of its own as a command has."""
    case = replace(make_case("case", File.of("case.py", source.encode())), trusted=trusted)
    with open_workbench(replace(settings, **{"keep_warm": 300, **changes})) as bench:
        outcome = bench.runner.one(Job(case, parse_spec(spec), stored=False))
    assert outcome.verdict == "pass", (outcome.reason, outcome.detail, outcome.observations)
    return outcome.observations[0].output


def test_the_next_command_forks_from_the_same_parent(settings, sockets, sandbox):
    first = command(settings, sandbox=sandbox)
    assert command(settings, f"{WHOSE}# edited", sandbox=sandbox) == first
    (socket,) = sockets()
    assert stat.S_IMODE(socket.parent.stat().st_mode) == 0o700
    family = keepers()[0].children(recursive=True)
    with closing(Cache(settings.cache)) as cache:
        warm.end_all(cache)
    assert not sockets()
    assert not list(settings.cache.glob("entries/scratch/*/"))
    assert eventually(lambda: not any(each.is_running() and each.status() != "zombie" for each in family))


def test_a_parked_server_serves_no_stranger_and_nobody_who_opts_out_and_ends_when_idle(settings, sockets):
    parked = command(settings)
    assert command(settings, trusted=False) != parked
    assert command(settings, keep_warm=0) != parked
    assert len(sockets()) == len(keepers()) == 1
    assert command(settings, keep_warm=0.1) == parked
    assert eventually(lambda: not sockets() and not keepers())


def test_a_killed_keeper_is_replaced(settings, sockets):
    first = command(settings)
    (keeper,) = keepers()
    keeper.kill()
    keeper.wait()
    assert command(settings) != first
    assert len(sockets()) == 1


def test_no_server_waits_in_a_folder_that_others_can_enter(settings, sockets):
    folder = Path(os.environ["XDG_RUNTIME_DIR"], f"tvm-repro-{os.getuid()}")
    folder.mkdir()
    folder.chmod(0o755)
    command(settings)
    assert not sockets() and not keepers()


def test_a_change_to_the_users_own_installation_is_never_missed(
    settings, sockets, workbench, tmp_path, monkeypatch
):
    environments = workbench().environments
    tvm = environments.prepare(environments.resolve(parse_spec("0.26.0"))) / "python"
    layers = map(environments.packages.folder, layers_of(environments.packages.for_case([])))
    venv.create(tmp_path / "own", symlinks=True)
    (packages,) = tmp_path.glob("own/lib/*/site-packages")
    write(packages / "tvm.pth", "\n".join(map(str, [tmp_path / "work", tvm, *layers])))
    mine = write(tmp_path / "work/mine/__init__.py", "VALUE = 1")
    monkeypatch.setattr(stamps, "_TICK_SECONDS", 0)

    def seen():
        source = "import tvm, mine\nassert tvm.runtime.ShapeTuple([1])\nprint(hash('parent'), mine.VALUE)"
        return command(settings, source, f"env:{tmp_path}/own/bin/python").split()

    parent, _ = seen()
    # Of the same size and date, as some tools leave a file.
    before = mine.stat()
    mine.write_text("VALUE = 2")
    os.utime(mine, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert seen() == [parent, "2"]
    write(packages / "mine.py", "VALUE = 3")
    assert seen()[1] == "3"


def test_a_file_that_may_have_changed_while_it_was_read_has_no_stamp(tmp_path):
    file = str(write(tmp_path / "new.py", ""))
    assert stamps.stamp_of([file], time.time() - 1) is None
    assert stamps.stamp_of([file], time.time() + 60) == stamps.stamp_of([file])


def test_a_server_gives_up_its_oldest_parents(workbench, monkeypatch):
    monkeypatch.setattr(parents, "_MOST_PROCESSES", 1)
    runner, counts = workbench(jobs=1).runner, []
    for module in ("pluggy", "psutil", "pygments", "pluggy"):
        case = make_case("case", File.of("case.py", f"import {module}\nassert {module}".encode()))
        assert runner.one(Job(case, parse_spec("0.26.0"), stored=False)).verdict == "pass"
        counts.append(len(psutil.Process().children(recursive=True)))
    assert len(set(counts)) == 1
