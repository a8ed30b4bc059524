"""Writes the files of a diagnosis or a reduction."""

from collections.abc import Iterable
from pathlib import Path

import msgspec

from tvm_repro.reports import files
from tvm_repro.repros.case import File
from tvm_repro.runs.jobs import Job


def folder_for(out: Path, command: str, job: Job) -> Path:
    """`out/COMMAND/REPRO/CASE/TVM`, with names as safe as those of the logs."""
    log = files.log_path(Path(), job.case.repro, job.case.name, str(job.spec))
    return out.joinpath(command, *log.with_suffix("").parts[1:])


def write_files(out: Path, folder: Path, contents: Iterable[File]) -> dict[str, str]:
    """Gives the path of each name. `folder` lies in `out`."""
    paths = {}
    for file in contents:
        files.write(folder / file.name, file.data, out)
        paths[file.name] = str(folder / file.name)
    return paths


def write_json(path: Path, report: msgspec.Struct) -> bytes:
    content = msgspec.json.format(msgspec.json.encode(report)) + b"\n"
    files.write(path, content)
    return content
