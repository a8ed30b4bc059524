import math
import textwrap
from pathlib import Path

import pytest

from tests.standins.passes import corpus_job, script_job
from tvm_repro.environments.specs import parse_spec
from tvm_repro.passes.diagnose import compare, diagnose
from tvm_repro.passes.model import PassReport
from tvm_repro.passes.terminal import render
from tvm_repro.runs.workbench import open_workbench


@pytest.fixture(scope="module")
def bench(new_settings):
    with open_workbench(new_settings(jobs=1)) as opened:
        yield opened


def test_the_pass_that_made_the_module_ill_formed_is_named(bench):
    found = diagnose(bench, corpus_job("17876/composite_size"), math.inf)
    assert (found.cell.stage, found.replayed, found.ill_formed.after) == (
        "VMShapeLower",
        "VMShapeLower",
        "FuseOps",
    )


def test_a_replay_keeps_the_arguments_and_the_context_of_its_pass(bench):
    job = script_job("""
        with tvm.transform.PassContext(opt_level=1, config={"tirx.disable_vectorize": True}):
            relax.transform.DeadCodeElimination(entry_functions=["absent"])(module)
    """)
    found = diagnose(bench, job, math.inf)
    script = Path(found.replay).read_text()
    assert "DeadCodeElimination(entry_functions=['absent'])" in script
    assert "opt_level=1, config={'tirx.disable_vectorize': True}" in script
    assert found.ill_formed is None


def test_a_pass_of_the_script_gets_its_module_saved_and_no_replay(bench):
    found = diagnose(bench, script_job('named("Own\\x1b[2J", fail)(module)'), math.inf)
    assert found.replay is None and "cannot be made outside the script" in found.reason
    assert "R.negative" in Path(found.module).with_suffix(".txt").read_text()
    assert "\x1b[2J" not in render(PassReport(diagnoses=(found,)))


def test_skipping_finds_the_pass_behind_a_wrong_result(bench):
    found = diagnose(bench, corpus_job("20134"), math.inf)
    assert found.skips.leads == ("StaticPlanBlockMemory",)
    assert "LegalizeOps" in found.skips.unknown and "KillAfterLastUse" in found.skips.innocent
    assert found.answered and found.cell.stage is None


SPOILED = """
    with tvm.transform.PassContext(required_pass={required}):
        module = tvm.transform.Sequential([named("Spoil", lambda m: m.with_attr("spoiled", 1))])(module)
    assert "spoiled" not in module.attrs
"""


def test_neither_a_pipeline_nor_a_required_pass_is_a_lead(bench):
    free, required = (
        diagnose(bench, script_job(SPOILED.format(required=each)), math.inf) for each in ([], ["Spoil"])
    )
    assert free.skips.leads == ("Spoil",)
    assert required.skips.unknown == {"Spoil": "the PassContext requires it"}
    assert PassReport(diagnoses=(required,)).status == 3


def test_passes_that_the_budget_left_untried_are_unknown(bench):
    found = diagnose(bench, script_job(SPOILED.format(required=[])), -math.inf)
    assert found.skips.unknown == {"Spoil": "not tried within --budget"} and not found.answered


def test_a_script_that_cannot_run_is_unknown_with_the_reason(bench):
    found = diagnose(bench, script_job("def ("), math.inf)
    assert not found.answered and "syntax error" in found.reason


def test_two_releases_first_differ_after_the_pass_that_was_fixed(bench):
    found = compare(bench, corpus_job("20134").case, parse_spec("0.26.0"), parse_spec("0.27.0.post1"))
    assert (found.kind, found.at) == ("after", "StaticPlanBlockMemory")
    assert "+        storage1" in Path(found.path).read_text()


def test_a_flaky_case_gets_no_lead(bench, tmp_path):
    # It fails until the search begins, and then passes whatever is skipped.
    luck = f"runs = open({str(tmp_path / 'runs')!r}, 'a')\nruns.write('.')\nruns.flush()\n"
    spoiled = textwrap.dedent(SPOILED.format(required=[])).replace("assert ", "assert runs.tell() > 4 or ")
    found = diagnose(bench, script_job(luck + spoiled), math.inf)
    assert (found.cell.verdict, found.skips) == ("flaky", None)
