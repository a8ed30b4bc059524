import time

import pytest

from tests.standins.github import ACTIONS_TOKEN, READ_ONLY_TOKEN, Fault
from tvm_repro.errors import MachineError, UsageError
from tvm_repro.github.client import Client
from tvm_repro.github.posting import Poster
from tvm_repro.github.server import Reference, server_from
from tvm_repro.progress import Silent

FIRST, SECOND = "<!-- tvm-repro 1 aa -->\nFirst", "<!-- tvm-repro 1 bb -->\nSecond"
ISSUE = Reference("apache/tvm", 7)


@pytest.fixture
def waits():
    return []


@pytest.fixture
def keep(github, waits):
    github.open(7)

    def keep(body=FIRST, issue=ISSUE, author=None, **variables):
        client = Client(server_from(github.env | variables), Silent(), waits.append)
        return Poster(client, author).keep(issue, body).action

    return keep


def bodies(github):
    return [comment["body"] for comment in github.issues[7].comments]


def test_one_comment_is_posted_and_edited_only_when_it_changes(keep, github):
    assert [keep(), keep(), keep(SECOND), keep(SECOND)] == ["Posted", "Unchanged", "Edited", "Unchanged"]
    assert (bodies(github), github.writes) == ([SECOND], ["POST", "PATCH"])


def test_the_comment_is_found_on_the_third_page(keep, github):
    for number in range(250):
        github.comment(7, *(("test-user", FIRST) if number == 230 else ("other", "Same here")))
    assert keep(SECOND) == "Edited"
    assert (len(bodies(github)), bodies(github)[230]) == (250, SECOND)


def test_a_marker_from_someone_else_or_in_a_quotation_is_left_alone(keep, github):
    others = [("other", FIRST), (None, FIRST), ("test-user", f"> {FIRST}")]
    for login, body in others:
        github.comment(7, login, body)
    assert keep(SECOND) == "Posted"
    assert bodies(github) == [*(body for _, body in others), SECOND]


@pytest.mark.parametrize("status", [502, 0], ids=["502", "dropped"])
@pytest.mark.parametrize("arrived", [True, False])
def test_a_post_without_an_answer_leaves_one_comment(keep, github, status, arrived):
    github.faults.append(Fault("POST", status, after=arrived))
    assert keep() == "Posted"
    assert (bodies(github), len(github.writes)) == ([FIRST], 1 if arrived else 2)


def test_reads_and_edits_are_repeated_after_a_server_error(keep, github):
    keep()
    github.faults += [Fault("GET", 502), Fault("GET", 503), Fault("PATCH", 502)]
    assert (keep(SECOND), bodies(github)) == ("Edited", [SECOND])


@pytest.mark.parametrize("verb", ["GET", "POST"])
def test_a_server_that_stays_down_is_given_up_on(keep, github, verb):
    github.faults += [Fault(verb, 502) for _ in range(10)]
    with pytest.raises(MachineError, match="it answered 502"):
        keep()


@pytest.mark.parametrize(
    ("status", "message", "headers", "wait"),
    [
        (403, "You have exceeded a secondary rate limit", {"Retry-After": 17}, 17),
        (403, "You have exceeded a secondary rate limit", {}, 60),
        (429, "Too many requests", {}, 60),
    ],
)
def test_a_secondary_rate_limit_is_waited_out(keep, github, waits, status, message, headers, wait):
    github.faults.append(Fault("POST", status, message, headers))
    assert (keep(), waits[0], bodies(github)) == ("Posted", wait, [FIRST])


def test_the_primary_rate_limit_is_waited_out_until_its_reset(keep, github, waits):
    reset = int(time.time()) + 900
    github.faults.append(
        Fault("GET", 403, "API rate limit exceeded", {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": reset})
    )
    assert keep() == "Posted"
    assert reset <= time.time() + waits[0] and waits[0] <= 901


def test_a_rate_limit_that_never_lifts_ends_in_a_message(keep, github):
    github.faults += [Fault("GET", 429) for _ in range(10)]
    with pytest.raises(MachineError, match="rate limit has not lifted"):
        keep()


@pytest.mark.parametrize(
    ("state", "arguments", "words"),
    [
        ({}, {"GITHUB_TOKEN": "expired-token"}, r"\(401\): it is missing, wrong or expired"),
        ({}, {"GITHUB_TOKEN": ""}, "needs a token"),
        ({}, {"GITHUB_TOKEN": READ_ONLY_TOKEN}, r"403.*needs `issues: write`"),
        ({}, {"issue": Reference("apache/tvm", 8)}, r"no issue apache/tvm#8 \(404\)"),
        ({"deleted": True}, {}, r"gone \(410\)"),
        ({"locked": True}, {}, "is locked"),
        ({}, {"GITHUB_TOKEN": ACTIONS_TOKEN}, "--author"),
    ],
)
def test_a_refusal_is_explained_at_once(keep, github, waits, state, arguments, words):
    github.open(7, **state)
    with pytest.raises(UsageError, match=words):
        keep(**arguments)
    assert not waits and not bodies(github)


def test_a_workflow_finds_its_own_comment(keep):
    variables = {"GITHUB_TOKEN": ACTIONS_TOKEN, "GITHUB_ACTIONS": "true"}
    assert [keep(**variables), keep(**variables)] == ["Posted", "Unchanged"]


def test_a_wrong_author_is_pointed_out(keep):
    with pytest.raises(UsageError, match="Add --author 'test-user'"):
        keep(author="another")


@pytest.mark.parametrize(
    ("variables", "api", "web", "token"),
    [
        ({"GH_TOKEN": "a", "GH_ENTERPRISE_TOKEN": "b"}, "https://api.github.com", "https://github.com", "a"),
        ({"GH_HOST": "x.test", "GH_ENTERPRISE_TOKEN": "b"}, "https://x.test/api/v3", "https://x.test", "b"),
        ({"GITHUB_SERVER_URL": "https://x.test/"}, "https://x.test/api/v3", "https://x.test", None),
        ({"GITHUB_API_URL": "https://x.test/api/v3/"}, "https://x.test/api/v3", "https://x.test", None),
    ],
)
def test_the_usual_variables_choose_the_server(variables, api, web, token):
    server = server_from(variables)
    assert (server.api, server.web, server.token) == (api, web, token)


def test_an_issue_has_several_names_and_none_chooses_another_server():
    server = server_from({})
    for name in ("7", "#7", "apache/tvm#7", "https://github.com/apache/tvm/issues/7/?x=1#top"):
        assert server.reference(name) == ISSUE
    assert server.reference("github.com/a/b/issues/7#issuecomment-9") == Reference("a/b", 7, 9)
    assert server.reference("a/..#7") is None
    with pytest.raises(UsageError, match="is not on"):
        server.reference("https://x.test/apache/tvm/issues/7")


@pytest.mark.parametrize("verb", ["GET", "POST"])
def test_a_redirect_is_followed_with_the_same_request(keep, github, verb):
    place = "user" if verb == "GET" else "repos/apache/tvm/issues/7/comments"
    github.faults.append(Fault(verb, 307, "Moved Permanently", {"Location": f"{github.web}/api/v3/{place}"}))
    assert (keep(), bodies(github)) == ("Posted", [FIRST])


def test_the_token_follows_no_redirect_that_leaves_the_api(keep, github):
    github.faults.append(Fault("POST", 307, "Moved", {"Location": f"{github.web}/elsewhere"}))
    with pytest.raises(MachineError, match="another server"):
        keep()
    assert github.writes == ["POST"]
