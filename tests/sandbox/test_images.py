"""Images in a namespace of their own, so that pruning touches no others."""

import uuid
from contextlib import closing

import docker as sdk
import pytest

from tests.servers import PASSWORD, private_site, proxy_to
from tvm_repro.errors import MachineError
from tvm_repro.progress import Silent
from tvm_repro.sandbox.containers import Docker
from tvm_repro.sandbox.images import Images
from tvm_repro.store.cache import Cache


@pytest.fixture
def client(docker):
    with closing(sdk.from_env()) as opened:
        yield opened


@pytest.fixture
def base(client, settings):
    return Images(client, settings.base_image, Silent()).system(False)


@pytest.fixture
def namespace(client):
    name = f"tvm-repro-test-{uuid.uuid4().hex[:8]}"
    yield name
    for image in client.images.list(f"{name}/*"):
        for tag in (tag for tag in image.tags if tag.startswith(name)):
            client.images.remove(tag)


@pytest.fixture
def images(client, base, namespace):
    return Images(client, base, Silent(), namespace)


def test_a_tag_follows_from_content(images, base):
    one, same, other = (
        images.build("dependencies", base, {"packages/a": data}) for data in (b"1", b"1", b"2")
    )
    assert one == same != other
    assert len(images.ours()) == 2


def test_pruning_spares_an_image_that_the_user_has_named(images, client, base, namespace):
    named, _ = (images.build("dependencies", base, {"packages/a": data}) for data in (b"3", b"4"))
    images.name(named, f"{namespace}/mine:1")
    assert len(images.prune(everything=True)) == 2
    assert [image.tags for image in client.images.list(f"{namespace}/*")] == [[f"{namespace}/mine:1"]]


def test_a_failed_build_shows_its_log(images, base):
    with pytest.raises(MachineError, match=r"(?s)the dependencies image did not build.*COPY"):
        images.build("dependencies", base)


def test_a_proxy_and_a_private_ca_work_in_a_build_and_leave_no_secret(
    client, base, namespace, tmp_path, monkeypatch
):
    with (
        private_site(tmp_path, dict.fromkeys(["/apt/./Packages", "/apt/Packages"], b"")) as site,
        proxy_to(site) as proxy,
    ):
        # A base that has every package already, and whose only mirror is the private one.
        mirror = f"deb [trusted=yes] https://{site.address}/apt ./"
        script = f"rm -f /etc/apt/sources.list.d/*; echo '{mirror}' >/etc/apt/sources.list"
        maker = client.containers.run(base, ["sh", "-c", script], network_mode="none", detach=True)
        maker.wait()
        parent = maker.commit(f"{namespace}/parent")
        maker.remove()
        key = (tmp_path / "ca.key").read_text()
        (tmp_path / "bundle.pem").write_text(key + site.certificate.read_text())
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "bundle.pem"))
        monkeypatch.setenv("https_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        image = client.images.get(Images(client, parent.id, Silent(), namespace).system(False))
    assert site.served
    assert proxy.tunnels
    assert PASSWORD not in f"{image.history()} {image.attrs}"
    search = f"grep -rlF -e {PASSWORD} -e {key.splitlines()[5]} /etc /var /tmp /root /usr/local; echo $?"
    assert client.containers.run(image.id, ["sh", "-c", search], network_mode="none", remove=True) == b"1\n"


def test_an_image_that_is_built_anew_keeps_its_identity_until_its_packages_change(
    client, base, namespace, settings, monkeypatch
):
    def identity(script):
        maker = client.containers.run(base, ["sh", "-c", script], network_mode="none", detach=True)
        maker.wait()
        image = maker.commit(f"{namespace}/again", uuid.uuid4().hex)
        maker.remove()
        with closing(Cache(settings.cache)) as cache:
            sandbox = Docker(settings.base_image, cache, Silent())
            monkeypatch.setattr(sandbox.images, "system", lambda _: image.id)
            return sandbox.identity()

    assert identity("date >/built") == identity("true") != identity("dpkg --purge python-is-python3")
