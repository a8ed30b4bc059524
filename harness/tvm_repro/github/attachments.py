"""Downloads a file that was uploaded to GitHub. A stranger wrote the link, so it may lead nowhere else."""

import time
from http.client import HTTPException, HTTPMessage
from typing import IO
from urllib.error import HTTPError
from urllib.parse import quote, urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener

from tvm_repro.errors import MachineError, UsageError
from tvm_repro.github.server import Server
from tvm_repro.repros.extraction.attached import UPLOAD_PATH
from tvm_repro.settings import MIB

LARGEST = 25 * MIB
"""GitHub's own limit for an upload."""
_SECONDS = 120


def download(url: str, server: Server) -> bytes:
    """The token is never sent."""
    if not is_upload(url, server):
        raise UsageError(f"{url} is not an upload to {server.web}, and nothing else is downloaded")
    request = Request(quote(url, safe=":/%"), headers={"User-Agent": "tvm-repro"})
    deadline, data = time.monotonic() + _SECONDS, bytearray()
    try:
        with build_opener(_OwnRedirects(server)).open(request, timeout=30) as answer:
            while len(data) + (answer.length or 0) <= LARGEST and (piece := answer.read1(MIB)):
                data += piece
                if time.monotonic() > deadline:
                    raise TimeoutError(f"it takes over {_SECONDS} s")
            if len(data) + (answer.length or 0) > LARGEST:
                raise UsageError(f"{url} is larger than {LARGEST // MIB} MiB, the limit for an attachment")
            if answer.length:
                raise ConnectionError("it broke off")
    except HTTPError as error:
        kind = UsageError if error.code in (404, 410) else MachineError
        raise kind(f"cannot download {url}: GitHub answered {error.code}") from None
    except (OSError, HTTPException, ValueError) as error:
        raise MachineError(f"cannot download {url}: {getattr(error, 'reason', error)}") from None
    return bytes(data)


def is_upload(url: str, server: Server) -> bool:
    return url.startswith(f"{server.web}/") and bool(UPLOAD_PATH.fullmatch(url.removeprefix(server.web)))


def is_storage(url: str, server: Server) -> bool:
    """Whether GitHub may hand an upload over to this address: itself, a subdomain, or its file host."""
    place, home = urlsplit(url), urlsplit(server.web)
    hosts = (
        (f".{home.netloc}", ".githubusercontent.com") if home.netloc == "github.com" else f".{home.netloc}"
    )
    own = place.netloc == home.netloc or ("@" not in place.netloc and place.netloc.endswith(hosts))
    return place.scheme == home.scheme and own


class _OwnRedirects(HTTPRedirectHandler):
    def __init__(self, server: Server) -> None:
        self._server = server

    def redirect_request(
        self, req: Request, fp: IO[bytes], code: int, msg: str, headers: HTTPMessage, newurl: str
    ) -> Request | None:
        if not is_storage(newurl, self._server):
            raise UsageError(f"{req.full_url} leads away from GitHub, to {urlsplit(newurl).netloc}")
        return super().redirect_request(req, fp, code, msg, headers, newurl)
