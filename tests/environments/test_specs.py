import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tvm_repro.environments.series import Pick, Pin, find_series
from tvm_repro.environments.specs import Interpreter, PullRequest, Release, Revision, Worktree, parse_spec
from tvm_repro.errors import UsageError


@pytest.mark.parametrize(
    ("text", "base", "series"),
    [
        ("0.26.0", Release("0.26.0"), None),
        ("v0.25.0.rc0", Release("0.25.0rc0"), None),
        ("latest+20260", Release("latest"), "20260"),
        ("git:main~3", Revision("main~3"), None),
        ("git:c++/fix+20260", Revision("c++/fix"), "20260"),
        ("pr:18491", PullRequest(18491), None),
        ("pr:18491^", PullRequest(18491, merge_base=True), None),
        ("worktree+20260", Worktree(), "20260"),
        ("0.26.0+pr:20091", Release("0.26.0"), "pr:20091"),
        ("0.26.0+20260+git:main~1", Release("0.26.0"), "20260+git:main~1"),
        ("git:c++/fix+pr:1+20260", Revision("c++/fix"), "pr:1+20260"),
        ("pr:apache/tvm-ffi#7^", PullRequest(7, True, "apache/tvm-ffi"), None),
        ("fast:main+git:tvm-ffi#v1", Revision("main"), "git:tvm-ffi#v1"),
        (f"env:{sys.executable}", Interpreter(sys.executable), None),
    ],
)
def test_a_spec_is_read_and_shown_as_typed(text, base, series):
    spec = parse_spec(text)
    assert (spec.base, spec.series and spec.series.name, str(spec)) == (base, series, text)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("main", "not a TVM spec"),
        ("git:--all", "not a TVM spec"),
        ("pr:0", "not a TVM spec"),
        ("0.26.0+", "no patch series"),
        ("env:/no/such/python", "no interpreter"),
        (f"env:{sys.executable}+20260", "cannot be patched"),
    ],
)
def test_a_bad_spec_is_refused(text, words):
    with pytest.raises(UsageError, match=words):
        parse_spec(text)


@pytest.mark.parametrize(
    ("text", "step"),
    [
        ("pr:apache/tvm#7", Pick("pr:7")),
        ("pr:tvm-tirx#7", Pick("pr:7", submodule="tvm-tirx")),
        ("git:fix#7", Pick("git:fix#7")),
        ("revert git:3rdparty/dlpack#a..b", Pick("git:a..b", True, "3rdparty/dlpack")),
        (f"pin:3rdparty/tvm-ffi@{'a' * 40}", Pin("3rdparty/tvm-ffi", "a" * 40)),
    ],
)
def test_a_step_may_name_a_submodule(text, step):
    assert find_series(text).steps == (step,)


@given(
    st.sampled_from(["", "git:", "pr:", "env:", "env:~", "0.", "1+x", "1+~x", "1+git:", "1+pr:", "fast:"]),
    st.text("01^+.~:-#aé \n", max_size=8),
)
def test_any_text_is_a_spec_or_a_usage_error(start, rest):
    try:
        assert str(parse_spec(start + rest)) == start + rest
    except UsageError as error:
        assert str(error)
