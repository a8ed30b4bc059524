"""Makes `.venv` from a lock file, with nothing but Python: Debian's has neither pip nor venv.

Usage: python3 scripts/make_venv.py LOCK_FILE
"""

import hashlib
import io
import os
import platform
import re
import runpy
import shutil
import ssl
import subprocess
import sys
import zipfile
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit
from urllib.request import HTTPBasicAuthHandler, HTTPPasswordMgrWithDefaultRealm, HTTPSHandler, build_opener

ROOT = Path(__file__).resolve().parents[1]
BOOTSTRAP = ROOT / ".bootstrap"
DEFAULT_INDEX = "https://pypi.org/simple"


def find_uv(lock: str, env: dict[str, str]) -> str:
    """The user's uv, or else the locked one, fetched once."""
    if found := shutil.which("uv") or shutil.which("uv", path=BOOTSTRAP / "bin"):
        return found
    (version,) = re.findall(r"^uv==(\S+)", lock, re.MULTILINE)
    if not subprocess.run([sys.executable, "-m", "pip", "--version"], capture_output=True).returncode:
        pip = [
            sys.executable,
            "-m",
            "pip",
            "install",
            "--quiet",
            "--target",
            str(BOOTSTRAP),
            f"uv=={version}",
        ]
        subprocess.run(pip, check=True, env={**os.environ, "PIP_ROOT_USER_ACTION": "ignore"})
    else:
        download_uv(version, lock, env, BOOTSTRAP / "bin/uv")
    return str(BOOTSTRAP / "bin/uv")


def download_uv(version: str, lock: str, env: dict[str, str], target: Path) -> None:
    index = urlsplit(env.get("UV_DEFAULT_INDEX") or DEFAULT_INDEX)
    site = f"{index.scheme}://{index.netloc.rpartition('@')[2]}"
    page = f"{site}{index.path.rstrip('/')}/uv/"
    logins = HTTPPasswordMgrWithDefaultRealm()
    logins.add_password(None, site, unquote(index.username or ""), unquote(index.password or ""))
    trust = ssl.create_default_context(cafile=env.get("SSL_CERT_FILE"))
    fetch = build_opener(HTTPBasicAuthHandler(logins), HTTPSHandler(context=trust)).open
    system = "macosx" if sys.platform == "darwin" else "manylinux"
    name = rf"uv-{re.escape(version)}-py3-none-{system}[\w.]*_{platform.machine()}[\w.]*\.whl"
    if not (link := re.search(rf'href="([^"]*{name})', fetch(page, timeout=60).read().decode())):
        sys.exit("setup: the package index has no uv for this machine. Install uv, and run make again.")
    wheel = fetch(urljoin(page, link[1]), timeout=60).read()
    if hashlib.sha256(wheel).hexdigest() not in lock:
        sys.exit("setup: the download of uv does not match the lock file.")
    partial = target.with_suffix(".partial")
    partial.parent.mkdir(parents=True, exist_ok=True)
    partial.write_bytes(zipfile.ZipFile(io.BytesIO(wheel)).read(f"uv-{version}.data/scripts/uv"))
    partial.chmod(0o755)
    partial.rename(target)


def main(lock: Path) -> None:
    if tuple(sys.version_info) < (3, 11):
        sys.exit("setup: tvm-repro needs Python 3.11 or newer. Name one with `make PYTHON=python3.11 ...`.")
    env = runpy.run_path(str(ROOT / "harness/tvm_repro/environments/index.py"))["uv_environment"](os.environ)
    uv = [find_uv(lock.read_text(), env), "--quiet"]
    install = [*uv, "pip", "install", "--python", ".venv/bin/python", "--compile-bytecode"]
    print("Setting up .venv", file=sys.stderr)
    for command in (
        [*uv, "venv", "--allow-existing", "--python", sys.executable, ".venv"],
        [*install, "--require-hashes", "-r", str(lock)],
        [*install, "--no-deps", "--editable", "."],
        [".venv/bin/python", "-m", "compileall", "-q", "harness"],
    ):
        subprocess.run(command, check=True, cwd=ROOT, env=env)


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]).resolve())
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"setup: cannot make .venv. Check the network and your package index settings.\n{error}")
