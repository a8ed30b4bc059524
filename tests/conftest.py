"""Fixtures on real wheels and real sandboxes. Tests share installed layers, and never stored results."""

import os
import textwrap
from contextlib import ExitStack
from dataclasses import replace

import pytest
from hypothesis import settings as hypothesis_settings

from tests.support import Cli, layers_folder, need_sandbox, private_cache, warm
from tvm_repro.environments.specs import parse_spec
from tvm_repro.repros.case import File, make_case
from tvm_repro.runs.jobs import Job
from tvm_repro.runs.workbench import open_workbench
from tvm_repro.settings import Settings

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")
# No command of a test leaves a server behind, unless the test asks for that.
os.environ["TVM_REPRO_KEEP_WARM"] = "0"


@pytest.fixture(scope="session")
def layers():
    return warm(layers_folder())


@pytest.fixture(scope="session")
def new_settings(layers, tmp_path_factory):
    """Makes settings whose cache holds nothing but wheels and packages."""

    def make(**changes):
        folder = tmp_path_factory.mktemp("bench")
        base_image = os.environ.get("TVM_REPRO_BASE_IMAGE", Settings.base_image)
        cache = private_cache(folder / "cache", layers)
        return replace(
            Settings(cache, out=folder / "out", sandbox="none", base_image=base_image, jobs=2), **changes
        )

    return make


@pytest.fixture
def settings(new_settings):
    return new_settings()


@pytest.fixture
def workbench(settings):
    """Opens workbenches on this test's cache, as in `workbench(repo=str(clone), sandbox="bwrap")`."""
    with ExitStack() as stack:
        yield lambda **changes: stack.enter_context(open_workbench(replace(settings, **changes)))


@pytest.fixture(scope="module")
def judge(new_settings):
    """Gives a script's outcome. Fork servers stay warm for the whole test module."""
    benches = {}
    with ExitStack() as stack:

        def outcome(source, spec="0.26.0", runs=1, cold=False, **changes):
            key = tuple(sorted(changes.items()))
            if key not in benches:
                benches[key] = stack.enter_context(open_workbench(new_settings(**changes)))
            case = make_case("case", File.of("case.py", textwrap.dedent(source).encode()))
            return benches[key].runner.one(Job(case, parse_spec(spec), runs, cold))

        yield outcome


@pytest.fixture
def cli(settings, tmp_path):
    """Runs the installed command in `tmp_path`, as in `cli("run", "bug.py").returncode`."""
    return Cli(settings, tmp_path)


@pytest.fixture(params=["none", "bwrap", "docker"])
def sandbox(request, new_settings):
    """The name of each sandbox."""
    return need_sandbox(request.param, new_settings())


@pytest.fixture(params=["bwrap", "docker"])
def isolating(request, new_settings):
    return need_sandbox(request.param, new_settings())


@pytest.fixture
def docker(new_settings):
    return need_sandbox("docker", new_settings())


@pytest.fixture(scope="session")
def compilers(new_settings):
    """For tests that build outside Docker."""
    with open_workbench(new_settings()) as bench:
        if missing := bench.environments.checkouts.missing_tools():
            pytest.skip(f"source builds need {', '.join(missing)}")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("TVM_REPRO_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"no test may be skipped here: {report.longrepr[-1]}"
    return report
