"""Clones as users have them: behind a password, without blobs, and under other defaults of git's."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.servers import LOGIN, PASSWORD, private_site
from tests.standins.repository import Repository, git
from tests.support import write
from tvm_repro.credentials import split_login
from tvm_repro.errors import UsageError
from tvm_repro.history.merging import Move, Patch, apply


def test_a_password_in_the_clones_url_is_used_and_written_nowhere(cli, settings, upstream, tmp_path):
    git(upstream.path, "update-server-info")
    folder = upstream.path / ".git"
    pages = {
        f"/tvm/{path.relative_to(folder)}": path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }
    pages["/tvm/info/refs?service=git-upload-pack"] = pages["/tvm/info/refs"]
    write(tmp_path / "bug.py", "import tvm")
    with private_site(tmp_path, pages, login=True) as site:
        env = {"GIT_SSL_CAINFO": str(site.certificate), "no_proxy": "127.0.0.1"}
        env["GITHUB_STEP_SUMMARY"] = str(tmp_path / "summary.md")

        def run(login, spec):
            url = f"https://{login}@{site.address}/tvm"
            done = cli("run", "bug.py", "--tvm", spec, "--repo", url, env=env)
            return done.stdout + done.stderr

        said = [run(f"{LOGIN}/x y", "git:main"), run(LOGIN, "git:main"), run(LOGIN, "0.26.0")]
    assert "cannot clone" in said[0]
    assert "has no python/tvm" in said[1]
    written = [path for top in (tmp_path, settings.cache) for path in top.rglob("*") if path.is_file()]
    assert any(f"--repo https://{site.address}/tvm".encode() in path.read_bytes() for path in written)
    assert [path for path in written if PASSWORD.encode() in path.read_bytes()] == []
    assert PASSWORD not in "".join(said)


@given(st.text("pw:@/ %#?é", max_size=6), st.sampled_from(["https", "http", "git+ssh"]))
def test_no_part_of_a_password_stays_in_a_url(password, scheme):
    url, login = split_login(f"{scheme}://me:p{password}@example.org:8/tvm.git")
    assert url == f"{scheme}://{'me@' if 'ssh' in scheme else ''}example.org:8/tvm.git"
    assert "me:p" not in repr(login)


@pytest.mark.parametrize(
    "url", ["git@example.org:tvm.git", "https://example.org:8/a@b", "/a/b@c", "file:///a@b"]
)
def test_a_url_without_a_password_stays_as_it_is(url):
    assert split_login(url) == (url, None)


def test_a_url_without_its_scheme_is_refused_without_its_password(opened):
    with pytest.raises(UsageError, match=r"^--repo example\.org/tvm is neither"):
        opened(f"{LOGIN}@example.org/tvm")


def test_a_default_of_sha256_changes_nothing(upstream, opened, monkeypatch):
    monkeypatch.setenv("GIT_DEFAULT_HASH", "sha256")
    for repo in (upstream.path, upstream.path.as_uri()):
        history = opened(repo)
        assert history.text(history.resolve("main"), "docs/a.md") == "Second\nThird\n"


def test_a_clone_that_uses_sha256_is_refused(opened, tmp_path):
    git(tmp_path, "init", "--object-format=sha256", "other")
    with pytest.raises(UsageError, match="sha256"):
        opened(tmp_path / "other")


PATHS = tuple(f"src/{number}.cc" for number in range(10))
EDITS = "".join(
    f"--- a/{path}\n+++ b/{path}\n@@ -1,2 +1,2 @@\n-first\n+new\n line {number}\n"
    for number, path in enumerate(PATHS)
)
WORK = {
    "tree": lambda history, line: list(history.git.blobs(f.id for f in history.git.files(line[-1]).values())),
    "grep": lambda history, line: history.grep(line[-1], ["line"], ["src/*.cc"]),
    "diffs": lambda history, line: history.patch_ids(line[1:]),
    "merge": lambda history, line: apply(history.git, line[1], [Move("all", line[-2], line[-1])]).tree,
    "patch": lambda history, line: Patch("all", EDITS.encode(), only=PATHS).onto(history.git, line[-1]),
}


@pytest.mark.parametrize("work", WORK)
def test_a_clone_without_blobs_is_asked_for_them_in_one_fetch(opened, tmp_path, monkeypatch, work):
    remote = Repository(tmp_path / "remote")
    texts = {path: f"line {number}\n" * 20 for number, path in enumerate(PATHS)}
    line = [remote.commit("First", texts)]
    line += [remote.append(path, "more\n") for path in texts]
    line.append(remote.commit("All", {path: f"first\n{remote.text(path)}" for path in texts}))
    git(remote.save(), "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "--filter=blob:none", "--no-checkout", remote.path.as_uri(), "clone")
    monkeypatch.setenv("GIT_TRACE", str(tmp_path / "trace"))
    assert WORK[work](opened(tmp_path / "clone"), line) == WORK[work](opened(remote.path), line)
    assert (tmp_path / "trace").read_text().count("built-in: git upload-pack") == 1
