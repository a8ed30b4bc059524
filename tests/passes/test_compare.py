from tvm_repro.passes.compare import diverge
from tvm_repro.passes.trace import Event, Module, Trace


def trace(first, *passes, problems=()):
    """Each pass is its name and its output. One with no output does not finish."""
    events, current = [], first
    for number, (name, output) in enumerate(passes):
        events.append(Event("before", name, number, 0, current))
        if current := output:
            events.append(Event("after", name, number, 0, output))
    modules = {
        each.module: Module("bad" if each.module in problems else None, each.module) for each in events
    }
    return Trace(tuple(events), modules)


def found(old, new):
    divergence = diverge(old, new)
    return divergence.kind, divergence.name


def test_the_first_pass_with_another_output_is_named():
    old, new = trace("a", ("A", "b"), ("B", "c"), ("C", "d")), trace("a", ("A", "b"), ("B", "x"), ("C", "y"))
    assert found(old, new) == ("after", "B")
    assert diverge(old, new).diff("1", "2") == "--- 1\n+++ 2\n@@ -1 +1 @@\n-c\n+x\n"


def test_a_pass_is_not_blamed_for_an_input_that_differs():
    assert found(trace("a", ("A", "b")), trace("x", ("A", "y"))) == ("input", "A")


def test_a_new_pass_counts_only_if_it_changes_the_module():
    old = trace("a", ("A", "b"), ("B", "c"))
    assert found(old, trace("a", ("A", "b"), ("New", "x"), ("B", "y"))) == ("unmatched", "New")
    assert found(old, trace("a", ("A", "b"), ("New", "b"), ("B", "y"))) == ("after", "B")


def test_a_new_last_pass_that_changes_the_module_is_a_difference():
    assert found(trace("a", ("A", "b")), trace("a", ("A", "b"), ("New", "x"))) == ("unmatched", "New")


def test_renames_are_no_difference():
    old = trace("f(out_sinfo=x)", ("tir.A", "T.block()"))
    assert found(old, trace("f(out_ty=x)", ("s_tir.A", "T.sblock()"))) == ("none", None)


def test_a_run_that_fails_in_a_pass_is_said_to_end_there():
    divergence = diverge(trace("a", ("A", "b"), ("B", "c")), trace("a", ("A", "b"), ("B", None)), False)
    assert (divergence.kind, divergence.reason) == ("none", "the run on the new TVM ends in B")


def test_nothing_is_claimed_without_passes_or_text():
    plain = trace("a", ("A", "b"))
    assert diverge(plain, trace("a")).kind == "unknown"
    assert diverge(plain, Trace(plain.events, {"a": Module(text="a"), "b": Module()})).kind == "unknown"


def test_an_ill_formed_module_is_traced_to_the_last_pass_that_broke_it():
    steps = ("Breaks", "b"), ("Mends", "c"), ("Again", "d"), ("Keeps", "e"), ("Fails", None)
    assert trace("a", *steps, problems="bde").ill_formed("Fails", 4).after == "Again"
    assert trace("a", *steps, problems="abcde").ill_formed("Fails", 4).after is None
    assert trace("a", *steps, problems="bd").ill_formed("Fails", 4) is None


def test_a_module_that_no_pass_gave_back_is_not_called_the_input():
    def origin(*steps):
        events = tuple(Event(*step) for step in steps)
        modules = {"good": Module(), "bad": Module("no such variable"), "part": Module("no such variable")}
        found = Trace(events, modules).ill_formed("Fails", 9)
        return found.after, found.following

    start = ("before", "Legalize", 0, 0, "good")
    # Built inside a pass, cut out of a pass's result, and made between two passes.
    assert origin(start, ("before", "Fails", 9, 1, "bad")) == ("Legalize", None)
    assert origin(start, ("after", "Legalize", 0, 0, "bad"), ("before", "Fails", 9, 0, "part")) == (
        "Legalize",
        None,
    )
    assert origin(start, ("after", "Legalize", 0, 0, "good"), ("before", "Fails", 9, 0, "bad")) == (
        None,
        "Legalize",
    )
