"""What the host asks of the driver, and the lines with which the driver answers."""

import json
from dataclasses import dataclass

STEP = "tvm-repro step: "
COMPILED = "tvm-repro compiled: "
NOTICE = "tvm-repro builds without groups: "
MACHINE_FAULT = "tvm-repro machine fault: "
SOURCE_FAULT = "tvm-repro source fault: "
ARCHIVE = "native.tar.gz"
UNITS = "units.json"


@dataclass(frozen=True)
class Project:
    """A CMake project."""

    name: str
    source: str
    options: list[str]
    stamp: str
    """Covers the inputs whose changes CMake and ninja would miss."""
    listing: str
    """Covers every input but the text of its units, and so all that CMake may read."""
    prefix: str | None
    """Where it installs itself in the native layer. None for TVM, whose libraries are picked up."""


@dataclass(frozen=True)
class Job:
    """One build. Its paths are as the sandbox sees them."""

    source: str
    build: str
    out: str
    cmake: str
    ninja: str
    tools: dict[str, str]
    projects: list[Project]
    copies: list[tuple[str, str]]
    """Folders of the source, and where they go in the native layer."""
    companions: str
    """Covers the inputs of all in the native layer but TVM's libraries."""
    shortcuts: bool
    jobs: int
    job_mib: int
    trusted_groups: str
    own_groups: str
    """Where it keeps the groups that it compiles. For a trusted build, that is `trusted_groups`."""
    groups_mib: int
    unsociable_units: list[str]


def read_job(text: str) -> Job:
    fields = json.loads(text)
    return Job(**fields | {"projects": [Project(**project) for project in fields["projects"]]})
