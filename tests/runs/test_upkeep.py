"""`doctor` and `cache`. Pruning gets a cache of its own and no daemon, so that it takes nothing shared."""

from contextlib import closing

import pytest

from tests.servers import dead_index
from tests.support import no_docker, write
from tvm_repro.store.cache import Cache
from tvm_repro.store.results import Results


def findings(done):
    return {line.split()[1]: line for line in done.stdout.splitlines()}


def test_doctor_says_what_is_missing_on_a_bare_machine_that_can_still_run_releases(cli, tmp_path):
    done = cli("doctor", "--sandbox", "auto", env={**no_docker(tmp_path), "PATH": str(tmp_path)})
    found = findings(done)
    assert done.returncode == 0
    assert [found[name][:2] for name in ("git", "docker", "bwrap", "sandbox", "builds")] == ["no"] * 5
    assert "0.26.0" in found["releases"]


def test_doctor_names_the_sandbox(cli, sandbox):
    assert findings(cli("doctor", "--sandbox", sandbox))["sandbox"].split()[2].strip(",;") == sandbox


def test_doctor_fails_when_no_release_can_be_had(cli, tmp_path):
    with dead_index() as offline:
        done = cli("doctor", "--cache", "cold", env=offline | no_docker(tmp_path))
    assert (done.returncode, "cannot reach" in findings(done)["releases"]) == (3, True)


def test_cache_lists_sizes_and_prunes_to_its_cap_but_keeps_results_and_foreign_files(cli, tmp_path):
    def cache(*words):
        done = cli("cache", *words, "--cache", "own", env=no_docker(tmp_path))
        return [" ".join(line.split()) for line in done.stdout.splitlines()]

    with closing(Cache(tmp_path / "own")) as own, closing(Results(own.root / "results.sqlite")) as results:
        results.add("key", b"{}")
        for name in ("old", "new"):
            own.entry("wheels", name, name, lambda folder: (folder / "data").write_bytes(bytes(2 << 20)))
    (diary := tmp_path / "own/diary").touch()
    assert cache()[:3] == ["2 MiB wheels old", "2 MiB wheels new", "0 MiB results 1 observations"]
    assert cache("prune", "--cache-size", "3M") == ["2 MiB wheels old", "2 MiB removed"]
    assert cache("prune", "--all") == ["2 MiB wheels new", "2 MiB removed"]
    assert (cache()[0], diary.exists()) == ("0 MiB results 1 observations", True)


@pytest.mark.parametrize(
    "names", [["facts/notes.json", "entries/scratch/draft/text", "entries/2024/trip/photo"], ["diary"]]
)
def test_pruning_refuses_a_folder_that_is_no_cache_and_leaves_it_as_it_was(cli, tmp_path, names):
    for name in names:
        write(tmp_path / "home" / name, "mine")
    before = sorted(tmp_path.rglob("*"))
    done = cli("cache", "prune", "--all", "--cache", "home", env=no_docker(tmp_path))
    assert (done.returncode, "is not a cache of tvm-repro" in done.stderr) == (2, True)
    assert sorted(tmp_path.rglob("*")) == before


def test_pruning_accepts_a_cache_from_before_caches_were_marked(cli, tmp_path):
    key = "0123456789abcdef" * 2
    for name in (f"facts/wheel-{key}-0.26.0.json", f"entries/agent/{key}-3.11/a.py", "facts/.DS_Store"):
        write(tmp_path / "old" / name, "")
    write(tmp_path / f"old/entries/agent/{key}-3.11.lock", "the agent")
    done = cli("cache", "prune", "--all", "--cache", "old", env=no_docker(tmp_path))
    assert (done.returncode, "the agent" in done.stdout) == (0, True)
    assert not [*tmp_path.rglob("a.py"), *tmp_path.rglob("*.json")]
