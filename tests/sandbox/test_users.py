"""Whom a sandboxed command runs as, seen from the machine, and what that user can read and write."""

import os
from contextlib import closing
from dataclasses import replace

import pytest

from tests.support import eventually, sleepers, unique_seconds, write
from tvm_repro.errors import MachineError
from tvm_repro.progress import Silent
from tvm_repro.sandbox import bubblewrap
from tvm_repro.sandbox.choice import first_available, open_sandbox
from tvm_repro.sandbox.protocol import Launch, Mount, run
from tvm_repro.store.cache import Cache


@pytest.fixture
def opened(isolating, settings):
    with closing(Cache(settings.cache)) as cache:
        yield open_sandbox(isolating, settings.base_image, cache, Silent())


@pytest.fixture
def strict_umask():
    usual = os.umask(0o077)
    yield
    os.umask(usual)


def shell(sandbox, script, *mounts):
    return run(sandbox, Launch(("sh", "-ec", script), mounts, processes=64), timeout=60)


def test_a_command_is_never_the_machines_root(opened):
    seconds = unique_seconds()
    with closing(opened.start(Launch(("sleep", seconds), processes=64))):
        (process,) = eventually(lambda: sleepers(seconds))
        assert 0 not in (*process.uids(), *process.gids())
    assert eventually(lambda: not sleepers(seconds))


def test_no_kernel_setting_is_writable(opened):
    found = shell(opened, "find /proc/sys /proc/sysrq-trigger /proc/irq /sys -type f -writable 2>&- || true")
    assert (found.status, found.output) == (0, "")


def test_mounts_serve_below_a_private_folder_and_under_a_strict_umask(opened, tmp_path, strict_umask):
    write(tmp_path / "layer/deep/file", "read")
    write(tmp_path / "build/deep/log", "")
    mounts = Mount(tmp_path / "layer", "/opt/layer"), Mount(tmp_path / "build", "/work/build", writable=True)
    done = shell(opened, "cat /opt/layer/deep/file >>/work/build/deep/log; mkdir /work/build/new", *mounts)
    assert (done.status, (tmp_path / "build/deep/log").read_text()) == (0, "read"), done.output


@pytest.mark.parametrize("isolating", ["bwrap"], indirect=True)
def test_a_private_folder_of_the_users_is_read_and_never_changed(opened, tmp_path):
    write(tmp_path / "venv/lib/file", "read")
    (venv := tmp_path / "venv").chmod(0o700)
    assert shell(opened, f"cat '{venv}/lib/file'", Mount(venv, str(venv))).output == "read"
    assert venv.stat().st_mode & 0o777 == 0o700
    if os.getuid() == 0:
        (venv / "lib").chmod(0o700)
        with pytest.raises(MachineError, match="chmod -R a\\+rX"):
            shell(opened, "true", Mount(venv, str(venv)))


@pytest.mark.parametrize("isolating", ["docker"], indirect=True)
def test_mounts_serve_when_they_are_relabelled_for_selinux(opened, tmp_path):
    platform, access = opened._probed
    opened._probed = platform, replace(access, relabel=True)
    write(tmp_path / "a layer/file", "read")
    (tmp_path / "build").mkdir()
    mounts = Mount(tmp_path / "a layer", "/opt/layer"), Mount(tmp_path / "build", "/build", writable=True)
    assert shell(opened, "cp /opt/layer/file /build; ! touch /opt/layer/file", *mounts).status == 0
    assert (tmp_path / "build/file").read_text() == "read"


def test_a_daemon_whose_containers_cannot_write_our_files_is_passed_over(docker, settings, monkeypatch):
    # As under a daemon that maps users elsewhere, the container's user does not own the folder.
    monkeypatch.setattr("tvm_repro.sandbox.containers._users", lambda: [(54321, 54321)])
    with closing(Cache(settings.cache)) as cache:
        cache.forget()
        with pytest.raises(MachineError, match=r"containers cannot work in .*Permission denied"):
            open_sandbox("docker", settings.base_image, cache, Silent())
        assert first_available(("docker", "none"), settings.base_image, cache, Silent()).name == "none"


@pytest.mark.parametrize(
    ("said", "restricted", "cure"),
    [
        ("setting up uid map: Permission denied", "1", "sudo apparmor_parser -r /etc/apparmor.d/bwrap"),
        ("Unknown option --size", "1", "0.7 or newer"),
        ("No permissions to create new namespace", "0", "It needs user namespaces"),
    ],
)
def test_a_bubblewrap_that_cannot_launch_gets_its_cure(tmp_path, monkeypatch, said, restricted, cure):
    write(tmp_path / "bwrap", f"#!/bin/sh\necho 'bwrap: {said}'; exit 1").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(bubblewrap, "_APPARMOR_SWITCH", write(tmp_path / "switch", restricted))
    with closing(Cache(tmp_path / "cache")) as cache, pytest.raises(MachineError, match=f"{said}.*{cure}"):
        open_sandbox("bwrap", "", cache, Silent())
