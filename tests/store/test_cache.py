import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tvm_repro.errors import UsageError
from tvm_repro.store.cache import Cache


def fill(folder):
    (folder / "data").write_bytes(bytes(1000))


def test_an_entry_whose_making_fails_is_not_there(tmp_path):
    def fail(folder):
        fill(folder)
        raise KeyboardInterrupt

    with closing(Cache(tmp_path)) as cache:
        with pytest.raises(KeyboardInterrupt):
            cache.entry("wheels", "a", "A", fail)
        assert (cache.find("wheels", "a"), list(tmp_path.rglob("data"))) == (None, [])


def test_runs_that_want_one_entry_make_it_once(tmp_path):
    made = []

    def want(_):
        with closing(Cache(tmp_path)) as cache:
            return (cache.entry("wheels", "a", "A", lambda f: made.append(fill(f))) / "data").stat().st_size

    with ThreadPoolExecutor(8) as pool:
        assert (set(pool.map(want, range(8))), len(made)) == ({1000}, 1)


def test_pruning_takes_the_longest_unused_and_spares_what_a_run_holds(tmp_path):
    with closing(Cache(tmp_path)) as cache:
        for used, key in enumerate("abcd"):
            os.utime(cache.entry("wheels", key, key, fill).with_suffix(".lock"), (used, used))
    with closing(Cache(tmp_path)) as running, closing(Cache(tmp_path)) as pruning:
        running.find("wheels", "a")
        assert [entry.label for entry in pruning.prune(3000)] == ["b"]
        assert [entry.label for entry in pruning.prune(0)] == ["c", "d"]


def test_sweeping_spares_the_scratch_folders_of_live_runs(tmp_path):
    with closing(Cache(tmp_path)) as cache, cache.scratch() as live:
        (dead := live.with_name("dead")).mkdir()
        cache.sweep()
        assert (live.exists(), dead.exists()) == (True, False)


def test_a_file_in_the_caches_place_is_refused(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UsageError, match="Choose --cache"):
        Cache(tmp_path / "file")


def test_a_folder_whose_entries_are_someone_elses_is_refused_before_anything_is_swept(tmp_path):
    (tmp_path / "entries/scratch/draft").mkdir(parents=True)
    with pytest.raises(UsageError, match=r"is not a cache of tvm-repro: it holds entries/scratch/draft"):
        Cache(tmp_path)


def test_a_workspace_that_grew_after_it_was_measured_is_pruned(tmp_path):
    for size, removed in ((1000, []), (3000, ["W"])):
        with closing(Cache(tmp_path)) as cache:
            with cache.workspace("folders", "w", "W") as folder:
                (folder / "data").write_bytes(bytes(size))
            assert [entry.label for entry in cache.prune(2000)] == removed
