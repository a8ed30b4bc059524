from xml.etree import ElementTree

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from tests.standins.reports import HOSTILE, bisection, cell, large, saying
from tvm_repro.cli.output import show
from tvm_repro.errors import UsageError
from tvm_repro.github import comment
from tvm_repro.github.redaction import Redactor
from tvm_repro.reports import files, junit, logs, markdown, terminal
from tvm_repro.reports.model import Report
from tvm_repro.settings import MIB, Settings

PIECES = st.sampled_from([*"`|\\\n\r<>*_[]#~ ", "```", "@someone", "</details>", "<!-- tvm-repro 1 x -->"])


def outside_code(text):
    """What a Markdown parser finds besides code."""
    blocks = MarkdownIt("commonmark").enable("table").parse(text)
    tokens = [token for block in blocks for token in block.children or [block]]
    return [(token.type, "" if token.type in ("code_inline", "fence") else token.content) for token in tokens]


def as_comment(report, text):
    return comment.render(report, lambda cell: text, Redactor((), ()))


@settings(max_examples=60)
@given(st.lists(PIECES, max_size=8).map(lambda pieces: "x" + "".join(pieces)))
@example(HOSTILE)
def test_text_changes_nothing_outside_code_in_markdown_or_the_comment(tmp_path_factory, text):
    out = tmp_path_factory.getbasetemp()
    report, harmless = saying(text, out), saying("x", out)
    assert outside_code(markdown.render(report)) == outside_code(markdown.render(harmless))
    body = as_comment(report, text)
    assert outside_code(body)[1:] == outside_code(as_comment(harmless, "x"))[1:]
    assert len(comment.MARKER.findall(body)) == 1


def test_no_format_passes_on_a_control_character(tmp_path):
    report = saying(HOSTILE, tmp_path)
    texts = [path.read_text() for path in files.write_report(report, tmp_path) if path.suffix != ".json"]
    for text in (*texts, terminal.render(report), as_comment(report, HOSTILE)):
        assert "@someone" in text and not any(each in text for each in ("\x1b[2J", "\x07", "\u202e"))


def test_every_format_shows_the_stage_of_cells_and_bisections(tmp_path):
    report = Report(
        cells=(cell("0.26.0", "bug", stage="OneStage"),), bisections=(bisection(stage="Another"),)
    )
    texts = [path.read_text() for path in files.write_report(report, tmp_path)]
    for text in (*texts, terminal.render(report), as_comment(report, "")):
        assert "OneStage" in text and "Another" in text


def test_junit_counts_failures_errors_and_cells_without_an_answer():
    verdicts = ["pass", "bug", "different", "flaky", "error", "incompatible", "timeout"]
    report = Report(
        cells=tuple(cell("0.26.0", each, each) for each in verdicts), bisections=(bisection("likely"),)
    )
    root = ElementTree.fromstring(junit.render(report))
    counts = [
        [group.get(name) for name in ("tests", "failures", "errors", "skipped")] for group in (root, *root)
    ]
    assert counts == [list("8313"), list("7312"), list("1001")]


def test_junit_keeps_markup_as_text(tmp_path):
    root = ElementTree.fromstring(junit.render(saying(HOSTILE, tmp_path)))
    assert {each.tag for each in root.iter()} == {
        "testsuites",
        "testsuite",
        "testcase",
        "failure",
        "system-out",
        "skipped",
    }
    assert "</script></details><img" in root.find(".//failure").get("message")


def test_the_job_summary_is_appended_within_its_limit_and_keeps_the_news(tmp_path, monkeypatch):
    (summary := tmp_path / "summary.md").write_text("x" * (MIB - 20_000))
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary))
    report = Report(cells=large(200, 5).cells, bisections=(bisection(repro="10199"),))
    show(report, Settings(out=tmp_path / "out"), as_json=False)
    added = summary.read_text()[MIB - 20_000 :]
    assert summary.stat().st_size <= MIB
    assert "| `10199/case` |" in added and "broken by" in added and "of 200 cases are left out" in added


@pytest.mark.parametrize("length", [10, 39, 40, 41, 79, 80, 81, 5000])
def test_an_excerpt_holds_whole_words_from_both_ends_and_none_twice(tmp_path, length):
    words = [f"é{number:06}." for number in range(length)]
    (tmp_path / "log").write_text(" ".join(words))
    kept = logs.excerpt(tmp_path / "log", 400).replace("[... shortened ...]", "").split()
    assert kept == sorted(set(kept) & set(words)) and (kept[0], kept[-1]) == (words[0], words[-1])
    assert len(kept) <= 40


def test_nothing_is_written_through_a_link_inside_the_output_folder(tmp_path):
    (mine := tmp_path / "mine").mkdir()
    (mine / "notes").write_text("mine")
    (tmp_path / "real").mkdir()
    (out := tmp_path / "out").symlink_to(tmp_path / "real")
    (out / "matrix.md").symlink_to(mine / "notes")
    (out / "logs").symlink_to(mine)
    files.write_report(Report(cells=(cell("0.26.0", "bug"),)), out)
    with pytest.raises(UsageError, match="logs is a link"):
        files.write(files.log_path(out, "7", "case", "0.26.0"), "log", out)
    assert [path.read_text() for path in mine.iterdir()] == ["mine"]
    assert (tmp_path / "real/matrix.md").read_text().startswith("Reproduces")
