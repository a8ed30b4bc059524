"""The user's index settings: a private index on loopback, a proxy, and no network at all."""

import os
from contextlib import closing
from dataclasses import replace

import pytest

from tests.servers import LOGIN, PASSWORD, dead_index, only_index, private_site, proxy_to
from tests.standins.releases import write_wheel
from tests.support import verdicts_of, write
from tvm_repro.environments.index import uv_environment
from tvm_repro.environments.installer import Installer
from tvm_repro.environments.packages import Packages
from tvm_repro.errors import MachineError
from tvm_repro.progress import Silent
from tvm_repro.sandbox.host import host_platform
from tvm_repro.store.cache import Cache

WHEEL = "in_house-1.0-py3-none-any.whl"


def use_only(monkeypatch, variables):
    for name in list(os.environ):
        if name.startswith(("UV_", "PIP_", "SSL_CERT_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    wheel = write_wheel(tmp_path_factory.mktemp("wheel"), "in-house", "1.0", {"in_house.py": ""}).read_bytes()
    pages = {"/simple/in-house/": f'<a href="/{WHEEL}">{WHEEL}</a>'.encode(), f"/{WHEEL}": wheel}
    with private_site(tmp_path_factory.mktemp("site"), pages, login=True) as site:
        yield site


@pytest.fixture
def installer(index, monkeypatch):
    def make(login=LOGIN, **variables):
        use_only(monkeypatch, only_index(f"https://{login}@{index.address}/simple") | variables)
        return Installer(host_platform(), Silent())

    return make


def test_a_private_index_works_through_a_proxy_and_its_password_is_in_no_layer(installer, index, tmp_path):
    with proxy_to(index) as proxy:
        uv = installer(PIP_CERT=str(index.certificate), PIP_PROXY=proxy.url)
        pins = uv.resolve(["in-house"])
        uv.install(pins, tmp_path)
    assert (pins, (tmp_path / "in_house.py").exists(), proxy.tunnels > 0) == (["in-house==1.0"], True, True)
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and PASSWORD in path.read_text()]


@pytest.mark.parametrize("fault", ["password", "certificate"])
def test_a_refusal_is_the_machines_failure_and_shows_no_password(installer, index, fault):
    uv = installer(f"{LOGIN}x", PIP_CERT=str(index.certificate)) if fault == "password" else installer()
    with pytest.raises(MachineError, match="cannot reach the package index") as refusal:
        uv.resolve(["in-house"])
    assert PASSWORD not in str(refusal.value)


def test_uvs_own_settings_come_before_pips_variables_and_those_before_its_file(tmp_path):
    environ = {"PIP_CONFIG_FILE": str(write(tmp_path / "pip.conf", "[global]\nindex-url = file"))}
    assert uv_environment(environ)["UV_DEFAULT_INDEX"] == "file"
    environ["PIP_INDEX_URL"] = "variable"
    assert uv_environment(environ)["UV_DEFAULT_INDEX"] == "variable"
    assert "UV_DEFAULT_INDEX" not in uv_environment({**environ, "UV_INDEX_URL": "own"})


def test_a_warm_cache_needs_no_network_even_when_its_list_of_releases_is_old(cli, settings):
    write(cli.folder / "bug.py", "import tvm")
    cli.report("run", "bug.py", "--tvm", "latest")
    for fact in settings.cache.glob("facts/*"):
        os.utime(fact, (0, 0))
    with dead_index() as offline:
        assert verdicts_of(cli.report("run", "bug.py", "--tvm", "latest", "--fresh", env=offline)) == ["pass"]


@pytest.mark.parametrize("spec", ["releases", "0.26.0"])
def test_a_cold_cache_without_a_network_gets_one_message(cli, spec):
    with dead_index() as offline:
        done = cli("run", "20260/fold_constant", "--tvm", spec, "--cache", "cold", env=offline)
    assert done.returncode == 3
    # A report's opening sentence quotes the reason too.
    details = [line for line in (done.stdout + done.stderr).splitlines() if not line.startswith("No answer:")]
    assert sum("cannot reach the package index" in line for line in details) == 1


@pytest.fixture
def local_index(monkeypatch, tmp_path):
    """A folder that is the only index. Anything else goes to a proxy of ours that does not answer."""
    folder = tmp_path / "wheels"
    folder.mkdir()
    with dead_index() as dead:
        proxy = dead["PIP_INDEX_URL"].removesuffix("/simple")
        use_only(
            monkeypatch, only_index(folder.as_uri()) | {"PIP_FIND_LINKS": str(folder), "PIP_PROXY": proxy}
        )
        yield folder


def test_an_outage_of_pytorchs_cpu_index_is_not_remembered_for_good(local_index, tmp_path):
    def pins():
        with closing(Cache(tmp_path / "cache")) as cache:
            return Packages(cache, None, Installer(host_platform(), Silent()), Silent()).pin(["torch"])

    default = write_wheel(local_index, "torch", "2.99", {})
    assert pins() == ("torch==2.99",)
    default.unlink()
    assert pins() == ("torch==2.99",), "what was resolved must go on serving while the outage lasts"
    write_wheel(local_index, "torch", "2.99+cpu", {})
    for fact in tmp_path.glob("cache/facts/*"):
        os.utime(fact, (0, 0))
    assert pins() == ("torch==2.99+cpu",)


@pytest.mark.parametrize(("system", "pin"), [("13.6", "in-house==1.0"), ("15.2", "in-house==2.0")])
def test_a_mac_gets_the_wheels_of_its_own_version(local_index, monkeypatch, system, pin):
    write_wheel(local_index, "in-house", "1.0", {})
    newer = write_wheel(local_index, "in-house", "2.0", {})
    newer.rename(local_index / newer.name.replace("any", "macosx_14_0_arm64"))
    monkeypatch.setattr("platform.mac_ver", lambda: (system, ("", "", ""), "arm64"))
    mac = replace(host_platform(), wheels="aarch64-apple-darwin")
    assert Installer(mac, Silent()).resolve(["in-house"]) == [pin]


def test_torchvision_is_never_paired_with_another_build_of_torch(local_index, tmp_path):
    def pins(cache):
        with closing(Cache(tmp_path / cache)) as opened:
            packages = Packages(opened, None, Installer(host_platform(), Silent()), Silent())
            return packages.pin(["torch", "torchvision"])

    write_wheel(local_index, "torch", "2.98+cpu", {})
    write_wheel(local_index, "torch", "2.99", {})
    write_wheel(local_index, "torchvision", "0.99", {}, ["torch>=2.98"])
    assert pins("first") == ("torch==2.99", "torchvision==0.99")
    write_wheel(local_index, "torchvision", "0.98+cpu", {}, ["torch>=2.98"])
    assert pins("second") == ("torch==2.98+cpu", "torchvision==0.98+cpu")
