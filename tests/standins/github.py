"""A GitHub on loopback that follows the documented REST API for issues, their comments and uploads."""

import json
import re
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, quote, urlsplit

TOKEN = "token-of-the-test-user"
ACTIONS_TOKEN = "token-of-a-workflow"
READ_ONLY_TOKEN = "token-that-only-reads"
LOGINS = {TOKEN: "test-user", ACTIONS_TOKEN: "github-actions[bot]", READ_ONLY_TOKEN: "test-reader"}
_NO_ACCESS = 403, {"message": "Resource not accessible by integration"}, {}
_NOT_FOUND = 404, {"message": "Not Found"}, {}


@dataclass
class Fault:
    """The answer to the next request with this verb. With `after`, the request takes effect first."""

    verb: str
    status: int
    message: str = "Server Error"
    headers: dict = field(default_factory=dict)
    after: bool = False


@dataclass
class Issue:
    title: str
    body: str | None
    locked: bool = False
    deleted: bool = False
    comments: list = field(default_factory=list)
    labels: tuple = ()
    updated: str = "2026-01-01T00:00:00Z"
    closed: bool = False
    is_pull: bool = False


class GitHub:
    """It has one repository, apache/tvm, under the prefix of GitHub Enterprise."""

    def __init__(self, port):
        self.web = f"http://127.0.0.1:{port}"
        self.env = {"GITHUB_API_URL": f"{self.web}/api/v3", "GITHUB_TOKEN": TOKEN}
        self.issues, self.faults, self.requests = {}, [], []
        self.uploads = {}

    @property
    def writes(self):
        return [verb for verb, _ in self.requests if verb != "GET"]

    def open(self, number, body="", title="A report", **state):
        self.issues[number] = Issue(title, body, **state)
        return self.issues[number]

    def upload(self, name, data):
        """The link to a file. As on GitHub, it redirects to where the file is stored."""
        path = f"/user-attachments/files/{len(self.uploads) + 1}/{quote(name)}"
        self.uploads[path] = data
        return self.web + path

    def comment(self, number, login, body):
        identity = 1 + sum(len(issue.comments) for issue in self.issues.values())
        url = f"{self.web}/apache/tvm/issues/{number}#issuecomment-{identity}"
        user = login and {"login": login}
        self.issues[number].comments.append({"id": identity, "user": user, "body": body, "html_url": url})
        return self.issues[number].comments[-1]

    def answer(self, verb, url, token, sent):
        self.requests.append((verb, url))
        if not (fault := next((fault for fault in self.faults if fault.verb == verb), None)):
            return self._route(verb, url, token, sent)
        self.faults.remove(fault)
        if fault.after:
            self._route(verb, url, token, sent)
        return fault.status, {"message": fault.message}, fault.headers

    def _route(self, verb, url, token, sent):
        path = urlsplit(url).path
        if path.removeprefix("/stored") in self.uploads:
            if token:
                return 400, {"message": "The file store takes no token"}, {}
            if path in self.uploads:
                return 302, {}, {"Location": f"{self.web}/stored{path}"}
            return 200, self.uploads[path.removeprefix("/stored")], {}
        if (token and token not in LOGINS) or (not token and (verb != "GET" or path == "/api/v3/user")):
            return 401, {"message": "Bad credentials"}, {}
        if path == "/api/v3/user":
            return _NO_ACCESS if token == ACTIONS_TOKEN else (200, {"login": LOGINS[token]}, {})
        if verb != "GET" and token == READ_ONLY_TOKEN:
            return _NO_ACCESS
        if len(sent.get("body", "")) > 65_536:
            return 422, {"message": "Validation Failed"}, {}
        if found := re.fullmatch(r"/api/v3/repos/apache/tvm/issues/comments/(\d+)", path):
            for comment in (comment for issue in self.issues.values() for comment in issue.comments):
                if comment["id"] == int(found[1]):
                    comment.update(sent)
                    return 200, comment, {}
        if path == "/api/v3/repos/apache/tvm/issues":
            return self._page(url, self._listed(dict(parse_qsl(urlsplit(url).query))))
        found = re.fullmatch(r"/api/v3/repos/apache/tvm/issues/(\d+)(/comments)?", path)
        if not found or not (issue := self.issues.get(number := int(found[1]))):
            return _NOT_FOUND
        if issue.deleted:
            return 410, {"message": "This issue was deleted"}, {}
        if not found[2]:
            return 200, {"number": number, "title": issue.title, "body": issue.body}, {}
        if verb == "GET":
            return self._page(url, issue.comments)
        if issue.locked:
            return 403, {"message": "Unable to create comment because issue is locked."}, {}
        return 201, self.comment(number, LOGINS[token], sent["body"]), {}

    def _listed(self, query):
        labels = set(filter(None, query.get("labels", "").split(",")))
        return [
            {"number": number, "title": issue.title, "body": issue.body}
            | ({"pull_request": {}} if issue.is_pull else {})
            for number, issue in sorted(self.issues.items(), reverse=query.get("direction") != "asc")
            if labels <= set(issue.labels) and issue.updated >= query.get("since", "")
            if query.get("state", "open") in ("all", "closed" if issue.closed else "open")
        ]

    def _page(self, url, items):
        query = dict(parse_qsl(urlsplit(url).query))
        size, page = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
        link = f'<{self.web}{urlsplit(url).path}?per_page={size}&page={page + 1}>; rel="next"'
        return 200, items[size * (page - 1) : size * page], {"Link": link} if size * page < len(items) else {}


class _Handler(BaseHTTPRequestHandler):
    def handle_any(self):
        sent = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        token = self.headers.get("Authorization", "").partition(" ")[2]
        status, data, headers = self.server.github.answer(self.command, self.path, token, sent)
        if not status:
            return  # The connection drops.
        data = b"<html>Bad gateway</html>" if status == 502 else data
        body = data if isinstance(data, bytes) else json.dumps(data).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PATCH = handle_any

    def log_message(self, *arguments):
        pass


@contextmanager
def serving():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.github = GitHub(server.server_port)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server.github
        finally:
            server.shutdown()
