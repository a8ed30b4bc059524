"""Gives a report's scripts what is attached to it: models, inputs, helper modules, or the script itself."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from urllib.parse import unquote

from tvm_repro.data import table
from tvm_repro.errors import MachineError, ReproError
from tvm_repro.repros.case import LARGEST_REPRO, LARGEST_SCRIPT, MOST_FILES
from tvm_repro.repros.extraction import needs
from tvm_repro.repros.extraction.archives import unpack
from tvm_repro.repros.extraction.blocks import Block
from tvm_repro.repros.extraction.forms import LOOKED_AT
from tvm_repro.repros.extraction.needs import Lack, Need
from tvm_repro.repros.extraction.scripts import Script
from tvm_repro.repros.extraction.snippets import Snippet

MOST_LINKS = 5
UPLOAD_PATH = re.compile(r"/(user-attachments|[\w.-]+/[\w.-]+)/files/\d+/[^/?#]+")
Download = Callable[[str], bytes]
"""Gives what a link leads to, or raises ReproError."""
_LINK = re.compile(r"https?://[^\s()<>\"'`\]]+")


@dataclass(frozen=True)
class Attachments:
    """A report's uploads, unpacked."""

    files: Mapping[str, bytes] = field(default_factory=dict)
    problems: tuple[str, ...] = ()
    """Why each other link gave nothing."""
    unreachable: bool = False
    """Whether the network was at fault, and not the reporter."""

    @property
    def need(self) -> Need:
        return Need(Lack.DOWNLOAD if self.unreachable else Lack.ATTACHMENT, self.problems)

    def with_sources(self, sources: Mapping[str, str]) -> "Attachments":
        return replace(self, files={**self.files, **{path: text.encode() for path, text in sources.items()}})

    def sources(self) -> dict[str, str]:
        """The text of each Python file, by path. GitHub took these only as `.txt` for years."""
        return {
            path.removesuffix(".txt"): data.decode("utf-8-sig", "replace").replace("\r\n", "\n")
            for path, data in self.files.items()
            if path.endswith((".py", ".py.txt")) and len(data) <= LARGEST_SCRIPT
        }

    def beside(self) -> dict[str, bytes]:
        """The files of the repro's folder. A module becomes a package, since a script there is a case."""
        placed = {path: data for path, data in self.files.items() if not path.endswith((".py", ".py.txt"))}
        for path, source in self.sources().items():
            if "/" in path:
                placed[path] = source.encode()
            else:
                placed[f"{path.removesuffix('.py')}/__init__.py"] = source.encode()
        return placed

    def modules(self) -> set[str]:
        return {PurePosixPath(path).parts[0].removesuffix(".py") for path in self.sources()}

    def serving(self, name: str, wanted: Sequence[str]) -> str | None:
        """The file that a script means by a path of the reporter's machine."""
        path = PurePosixPath(name)
        if name in self.files:
            return name
        same = [each for each in self.files if PurePosixPath(each).name in (path.name, f"{path.name}.txt")]
        if not same and sum(each.endswith(path.suffix) for each in wanted) == 1 and path.suffix != ".txt":
            same = [each for each in self.files if each.endswith(path.suffix)]
        return same[0] if len(same) == 1 else None


def links(text: str) -> list[str]:
    """Links to uploads, and to files that a script may load."""
    endings = tuple(f".{ending}" for ending in table("issues")["files"] if ending not in ("png", "jpg"))
    found = dict.fromkeys(link.rstrip(".,;") for link in _LINK.findall(text))
    return [link for link in found if UPLOAD_PATH.search(link) or link.endswith(endings)][:MOST_LINKS]


def fetch(urls: Sequence[str], download: Download) -> Attachments:
    files: dict[str, bytes] = {}
    problems, unreachable = [], False
    for url in urls:
        try:
            more = files | _without_top(unpack(unquote(url.rpartition("/")[2]), download(url)))
        except ReproError as error:
            problems.append(str(error))
            unreachable |= isinstance(error, MachineError)
            continue
        if len(more) > MOST_FILES or sum(map(len, more.values())) > LARGEST_REPRO:
            problems.append(f"with {url}, the attachments hold more than a repro may")
        else:
            files = more
    return Attachments(files, tuple(problems), unreachable)


def pasted_modules(snippets: Sequence[Snippet], blocks: Sequence[Block]) -> dict[str, Snippet]:
    """Blocks that the report calls `name.py`, and that another block imports, by that file's name."""
    imported = {module for each in snippets for module in each.modules}
    found = {}
    for each in snippets:
        before = blocks[each.position - 1] if each.position else Block("")
        lead_in = "" if before.fenced else before.text.rpartition("\n")[2]
        labels = (lead_in, blocks[each.position].heading, each.source.partition("\n")[0])
        for name in re.findall(r"\b(\w+)\.py\b", " ".join(label[-LOOKED_AT:] for label in labels)):
            if name in imported - each.modules - set(table("issues")["imports"]):
                found[f"{name}.py"] = each
    return found


def pointed_at(script: Script, attachments: Attachments) -> tuple[Script, list[str]]:
    """The script with its paths changed to the attached files, and the files that it still lacks."""
    wanted, lacking = needs.loaded_files(script), []
    for name in wanted:
        path = attachments.serving(name, wanted)
        if not path:
            lacking.append(name)
        elif path != name:
            source = script.source.replace(f'"{name}"', repr(path)).replace(f"'{name}'", repr(path))
            script = replace(
                script, source=source, notes=(*script.notes, f"it loads the attached {path} for {name}")
            )
    return script, lacking


def _without_top(files: dict[str, bytes]) -> dict[str, bytes]:
    """People zip the folder that they ran in."""
    while len({path.partition("/")[0] for path in files}) == 1 and all("/" in path for path in files):
        files = {path.partition("/")[2]: data for path, data in files.items()}
    return files
