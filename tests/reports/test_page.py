"""matrix.html in a real browser."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.standins.reports import HOSTILE, bisection, cell, large, saying
from tvm_repro.reports import files
from tvm_repro.reports.model import Report
from tvm_repro.verdicts.verdict import Verdict

SMALL = Report(
    cells=(
        cell("0.26.0", "bug", "late", title="An axis is lost"),
        cell("0.9.0", "pass", "late"),
        cell("0.26.0", "pass", "fine"),
        cell("0.9.0", "pass", "fine"),
        cell("0.9.0", "timeout", "slow", reason="it was stopped"),
    ),
    bisections=(bisection(case="late"),),
)
PHONE = {"viewport": {"width": 390, "height": 760}, "is_mobile": True, "has_touch": True}


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def opened(browser, tmp_path, request):
    """Opens a report's page alone in a folder. It may fetch nothing, and log no error."""
    page, problems = browser.new_page(offline=True, **getattr(request, "param", {})), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda sent: "alone.html" in sent.url or problems.append(sent.url))

    def open_report(report):
        files.write_report(report, tmp_path / "out")
        page.goto((tmp_path / "out/matrix.html").rename(tmp_path / "alone.html").as_uri())
        return page

    yield open_report
    page.close()
    assert not problems


def names(page):
    return [text.split()[0] for text in page.locator("#grid tbody th").all_inner_texts()]


def test_search_and_filters_narrow_the_grid(opened):
    page = opened(SMALL)
    assert names(page) == ["7/late", "7/fine", "7/slow"]
    assert page.inner_text("#answer").startswith("Reproduces on 0.26.0")
    page.locator("#search").press_sequentially("AXIS valueerror")
    assert (names(page), page.inner_text("#shown")) == (["7/late"], "1 of 3 cases")
    page.fill("#search", "")
    page.click("#verdicts .pass")
    assert names(page) == ["7/late", "7/fine"]
    page.check("#differing")
    assert names(page) == ["7/late"]


def test_history_follows_the_order_of_versions_and_not_of_columns(opened):
    assert opened(SMALL).locator(".history").first.inner_text() == "pass → bug from 0.26.0"


def test_a_bisection_is_a_line_with_each_probe_at_its_commit(opened):
    page = opened(SMALL)
    line = page.locator(".line").bounding_box()
    marks = [mark.bounding_box() for mark in page.locator(".mark").all()]
    places = [(mark["x"] + mark["width"] / 2 - line["x"]) / line["width"] * 40 for mark in marks]
    assert places == pytest.approx([11, 12], abs=0.1) and marks[0]["y"] != marks[1]["y"]
    assert page.locator(".tick").count() == 41 and "broken by 59af03c718" in page.inner_text("#bisections")


def test_a_cell_shows_its_signature_and_log_and_all_of_it_stays_text(opened, tmp_path):
    page = opened(saying(HOSTILE, tmp_path / "out"))
    page.locator("#grid .bug").first.press("Enter")
    for part in (
        "#panel .log",
        "#panel .script",
        "#panel p code >> nth=0",
        "#bisections",
        "#shifts",
        "#grid",
    ):
        assert "</script></details><img src=x" in page.inner_text(part)
    assert (page.title(), page.locator("img").count()) == ("TVM repro matrix", 0)
    page.keyboard.press("Escape")
    assert page.locator("#panel").is_hidden()


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_every_verdict_is_a_word_with_enough_contrast(opened, scheme):
    page = opened(Report(cells=tuple(cell("0.26.0", verdict, str(verdict)) for verdict in Verdict)))
    page.emulate_media(color_scheme=scheme)
    contrasts = page.locator("#grid .verdict").evaluate_all("""buttons => {
        const canvas = document.createElement("canvas").getContext("2d", {willReadFrequently: true});
        const light = colour => {
            canvas.fillStyle = colour;
            canvas.fillRect(0, 0, 1, 1);
            const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map(value => (value / 255) ** 2.2);
            return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
        };
        return buttons.map(getComputedStyle).map(style => light(style.color) / light(style.backgroundColor));
    }""")
    assert page.locator("#grid .verdict").all_inner_texts() == list(Verdict)
    assert all(max(ratio, 1 / ratio) >= 4.5 for ratio in contrasts)
    assert (contrasts[0] > 1) == (scheme == "dark")


def test_a_thousand_repros_can_be_searched_and_opened(opened):
    page = opened(large(1000, 10))
    assert page.inner_text("#totals").startswith("1,000 cases on 10 TVMs")
    drawn = page.locator("#grid tbody tr").count()
    page.locator("#more").scroll_into_view_if_needed()
    page.locator("#grid tbody tr").nth(drawn).wait_for()
    page.fill("#search", "10999")
    page.locator("#grid tbody button").last.click()
    assert page.inner_text("#panel h2") == "10999/case on 0.29.0"


def test_filters_live_in_the_address_and_search_takes_an_issues_number(opened):
    page = opened(Report(cells=(*SMALL.cells, cell("0.26.0", "different", repro="77"))))
    page.check("#failing")
    assert names(page) == ["7/late", "77/case"]
    page.fill("#search", "#7")
    page.click("#verdicts .bug")
    page.reload()
    assert (names(page), page.input_value("#search"), page.is_checked("#failing")) == (["7/late"], "#7", True)
    assert page.get_attribute("#verdicts .bug", "aria-pressed") == "true"
    assert page.get_attribute("#grid tbody a", "href") == "https://github.com/apache/tvm/issues/7"


def test_patched_doubtful_and_unproven_cells_are_marked_and_explained(opened):
    cells = (
        cell("0.26.0", "bug", "a", notes=("doubtful: the control gives bug here",)),
        cell("0.26.0+pr:5", "pass", "a", patches="pr:5"),
        cell("0.26.0", "pass", "b", notes=("never seen to fail",)),
        cell("0.26.0+pr:5", "pass", "b", patches="pr:5"),
    )
    page = opened(Report(cells=cells))
    assert page.locator("#grid .verdict").all_inner_texts() == ["bug?", "passΔ", "pass", "pass"]
    assert page.locator("#grid .tag").all_inner_texts() == ["never seen to fail"]
    assert page.get_attribute("#grid thead a", "href") == "https://github.com/apache/tvm/pull/5"
    page.click("#legend summary")
    assert "the patch changed this" in page.inner_text("#legend")


def test_arrow_keys_move_the_panel_which_starts_at_its_top_and_covers_no_column(opened, tmp_path):
    page = opened(large(3, 10, tmp_path / "out"))
    page.set_viewport_size({"width": 1000, "height": 400})
    page.locator("#grid .verdict").first.click()
    assert page.evaluate("panel.scrollTop = 150, panel.scrollTop") > 0
    for key in ["ArrowDown", "ArrowDown", "ArrowUp", *["ArrowRight"] * 12]:
        page.keyboard.press(key)
    assert (page.inner_text("#panel h2"), page.evaluate("panel.scrollTop")) == ("10001/case on 0.29.0", 0)
    chosen, panel = (page.locator(each).bounding_box() for each in (".chosen", "#panel"))
    assert chosen["x"] + chosen["width"] <= panel["x"]


def test_the_command_can_be_copied(opened):
    page = opened(SMALL)
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.locator("#grid .bug").click()
    page.click("#panel .copy")
    page.get_by_text("Copied").wait_for()
    assert page.evaluate("navigator.clipboard.readText()") == "tvm-repro run 7"


@pytest.mark.parametrize("opened", [PHONE], indirect=True)
def test_labels_stay_on_a_phone(opened):
    page = opened(large(60, 10))
    cell = page.locator("#grid tbody tr").nth(50).locator("button").last
    cell.tap()
    panel = page.locator("#panel").bounding_box()
    assert page.evaluate("[innerWidth, document.documentElement.scrollWidth]") == [390, 390]
    for shown in (
        cell,
        page.get_by_role("rowheader", name="10050"),
        page.locator("thead th", has_text="0.29.0"),
    ):
        box = shown.bounding_box()
        assert 0 <= box["x"] <= 391 - box["width"] and -1 <= box["y"] <= panel["y"] + 1 - box["height"]
