import gzip
import io
import stat
import tarfile
import zipfile

import pytest

from tests.standins.github import Fault, serving
from tvm_repro.errors import MachineError, UsageError
from tvm_repro.github import attachments
from tvm_repro.github.server import server_from
from tvm_repro.repros.corpus import find_cases
from tvm_repro.repros.extraction import archives, folder
from tvm_repro.repros.extraction.drafts import extract
from tvm_repro.repros.extraction.needs import Lack, Need

LOADING = "```python\nimport onnx, tvm\ntvm.use(onnx.load('/home/me/net.onnx'))\n```\n"


def zipped(files, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", compression) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def imported(github, body, name, data):
    server = server_from(github.env)
    body = f"{body}[{name}]({github.upload(name, data)})"
    return extract("", body, "a test", lambda url: attachments.download(url, server))


@pytest.mark.parametrize(
    ("name", "data", "path"),
    [
        ("net.zip", zipped({"run/net.onnx": "model", "__MACOSX/._net.onnx": "", "run/.env": ""}), "net.onnx"),
        ("my net é.zip", zipped({"other.onnx": "model"}), "other.onnx"),
        ("net.onnx.txt", b"model", "net.onnx.txt"),
        ("net.onnx.gz", gzip.compress(b"model"), "net.onnx"),
    ],
    ids=["in a folder", "by another name", "as text", "gzip"],
)
def test_a_script_loads_the_attached_model(github, name, data, path):
    extraction = imported(github, LOADING, name, data)
    (draft,) = extraction.drafts
    assert extraction.files == {path: b"model"} and f"onnx.load({path!r})" in draft.text
    assert draft.needs == (Need(Lack.FAILURE),)


def test_an_attached_script_is_a_strangers_case_and_its_helper_is_none(github, tmp_path):
    files = {"bug.py": "import tvm, nets\r\nnets.make()\r\n", "nets.py": "import scipy, tvm\ntvm.cpu()"}
    folder.write(imported(github, "See the archive. ", "all.zip", zipped(files)), tmp_path / "7")
    (case,) = find_cases([str(tmp_path / "7")])
    assert case.source.endswith("nets.make()\n") and not case.trusted and case.requirements == ("scipy",)
    assert "nets/__init__.py" in [file.name for file in case.files]


def test_nothing_is_downloaded_for_a_script_that_lacks_nothing(github):
    assert not imported(github, "```\nimport tvm\ntvm.cpu()\n```\n", "log.txt", b"").files
    assert not github.requests


def test_an_attachment_that_cannot_be_had_leaves_the_script_and_says_why(github):
    extraction = imported(github, LOADING, "net.zip", b"no archive")
    assert extraction.drafts[0].needs[0].lack is Lack.ATTACHMENT
    assert "net.zip cannot be unpacked" in extraction.skipped[0]


def test_no_link_or_redirect_leads_to_another_server(github):
    server = server_from(github.env)
    with serving() as other:
        elsewhere = other.upload("net.zip", b"")
        for url in (elsewhere, f"{github.web}/api/v3/user"):
            with pytest.raises(UsageError, match="not an upload"):
                attachments.download(url, server)
        github.faults.append(Fault("GET", 302, headers={"Location": elsewhere}))
        with pytest.raises(UsageError, match="leads away from GitHub"):
            attachments.download(github.upload("net.zip", b""), server)
        assert not other.requests


@pytest.mark.parametrize(
    ("url", "own"),
    [
        ("https://objects.githubusercontent.com/a", True),
        ("http://objects.githubusercontent.com/a", False),
        ("https://githubusercontent.com.invalid/a", False),
        ("https://notgithub.com/a", False),
    ],
)
def test_github_stores_uploads_only_on_its_own_hosts(url, own):
    assert attachments.is_storage(url, server_from({})) is own


def test_a_download_that_is_too_large_or_breaks_off_is_refused(github):
    server, url = server_from(github.env), github.upload("a.zip", b"")
    for length, error, words in (
        (attachments.LARGEST + 1, UsageError, "larger than 25 MiB"),
        (1000, MachineError, "broke off"),
    ):
        github.faults.append(Fault("GET", 200, headers={"Content-Length": length}))
        with pytest.raises(error, match=words):
            attachments.download(url, server)


@pytest.mark.parametrize("path", ["../up", "/abs", "a/../../up", "..\\up"])
def test_a_path_that_leaves_the_folder_refuses_the_archive(path):
    with pytest.raises(UsageError, match="leaves its folder"):
        archives.unpack("a.zip", zipped({path: ""}))


def test_links_in_an_archive_are_left_out():
    link = zipfile.ZipInfo("link")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    assert archives.unpack("a.zip", zipped({link: "file", "file": "1"})) == {"file": b"1"}
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        for name, kind in (("file", tarfile.REGTYPE), ("soft", tarfile.SYMTYPE), ("hard", tarfile.LNKTYPE)):
            member = tarfile.TarInfo(name)
            member.type, member.linkname = kind, "file"
            archive.addfile(member, io.BytesIO())
    assert archives.unpack("a.tgz", buffer.getvalue()) == {"file": b""}


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.zip", zipped({"a": bytes(3000), "b": bytes(3000)})),
        ("a.zip", zipped({str(number): "" for number in range(archives.MOST_FILES + 1)})),
        ("a.gz", gzip.compress(bytes(6000))),
        ("a.tar.gz", gzip.compress(bytes(6000))),
    ],
    ids=["size", "files", "gzip", "tar"],
)
def test_an_archive_past_a_repros_limits_is_refused(monkeypatch, name, data):
    monkeypatch.setattr(archives, "LARGEST_REPRO", 5000)
    with pytest.raises(UsageError, match="holds more than"):
        archives.unpack(name, data)
