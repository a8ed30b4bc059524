"""A real TVM to build: the fork of 0.25.dev inside a source release of TileLang on the package index."""

import os
import re
import ssl
import tarfile
import tempfile
from pathlib import Path
from urllib.parse import urljoin
from urllib.request import urlopen

from scripts.make_venv import DEFAULT_INDEX
from tests.standins.repository import Repository, files_under
from tvm_repro.environments.index import uv_environment

PROJECT, VERSION = "tilelang", "0.1.10"
_TVM = f"{PROJECT}-{VERSION}/3rdparty/tvm"
_FOR_GPUS = re.compile(rf"{_TVM}/3rdparty/(cutlass|libflash_attn|OpenCL-Headers|nvbench)")


def tvm_repository(path: Path, downloads: Path) -> Repository:
    """A repository of the fork. `downloads` keeps the archive for next time."""
    repository = Repository(path)
    with tempfile.TemporaryDirectory() as folder, tarfile.open(_download(downloads)) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        wanted = (each for each in archive if each.name.startswith(_TVM) and not _FOR_GPUS.match(each.name))
        archive.extractall(folder, wanted)
        repository.commit("Add the fork", files_under(Path(folder, _TVM)))
    # Two things of the fork's own: an include that has moved, and a third library made of TVM's two.
    repository.edit("src/target/z3/z3_prover_off.cc", "tvm/tir/", "tvm/tirx/")
    text = repository.text("CMakeLists.txt")
    start = text.index("if(NOT BUILD_DUMMY_LIBTVM)")
    repository.edit(
        "CMakeLists.txt", text[start : text.index("set_target_properties(tvm_runtime", start)], ""
    )
    return repository


def _download(downloads: Path) -> Path:
    archive = downloads / f"{PROJECT}-{VERSION}.tar.gz"
    if not archive.exists():
        settings = uv_environment(os.environ)
        index = settings.get("UV_DEFAULT_INDEX") or settings.get("UV_INDEX_URL") or DEFAULT_INDEX
        page = f"{index.rstrip('/')}/{PROJECT}/"
        context = ssl.create_default_context(cafile=settings.get("SSL_CERT_FILE"))
        with urlopen(page, timeout=120, context=context) as listing:
            (link, *_) = re.findall(rf'href="([^"#]*{re.escape(archive.name)})', listing.read().decode())
        with urlopen(urljoin(page, link), timeout=120, context=context) as download:
            downloads.mkdir(parents=True, exist_ok=True)
            draft = archive.with_suffix(f".{os.getpid()}")
            draft.write_bytes(download.read())
            draft.replace(archive)
    return archive
