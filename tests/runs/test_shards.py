from pathlib import Path

QUESTION = ("run", "20260", "--tvm", "0.25.0.post1", "--tvm", "0.26.0")


def test_merged_shards_equal_the_whole_matrix_and_a_missing_one_is_refused(cli, tmp_path):
    parts = [cli.report(*QUESTION, "--shard", f"{n}/3", "--out", f"part {n}") for n in (1, 2, 3)]
    assert [len(part["cells"]) for part in parts] == [3, 3, 4]
    merged, whole = cli.report("merge", "part 3", "part 1", "part 2"), cli.report(*QUESTION, "--out", "whole")
    assert merged["cells"][0]["signature"] in Path(tmp_path, merged["cells"][0]["log"]).read_text()
    for cell in (*merged["cells"], *whole["cells"]):
        assert Path(tmp_path, cell["scripts"], cell["files"][0]).is_file()
        del cell["log"], cell["scripts"], cell["stored"]
    assert merged == whole
    assert cli("merge", "part 1", "part 2", "part 3", "--expect", "pass").returncode == 1

    cli.report(*QUESTION[:4], "--shard", "2/3", "--out", "other")
    for arguments, message in (
        (("merge", "part 1", "part 3"), "these are 1/3, 3/3"),
        (("merge", "whole"), "not the output of `run --shard`"),
        (("merge", "part 1", "other", "part 3"), "do not make one matrix"),
        ((*QUESTION, "--shard", "0/3"), "I from 1 to N"),
    ):
        done = cli(*arguments)
        assert (done.returncode, message in done.stderr) == (2, True), done.stderr
