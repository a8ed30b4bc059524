"""What a cell says of its TVM, where that is not what the user may think."""

from tvm_repro.environments.specs import Spec


def already_applied(spec: Spec) -> str:
    return f"{_series(spec)} is already in {spec.name}"


def changes_nothing(spec: Spec) -> str:
    return (
        f"{_series(spec)} changes only tests, docs or other files that TVM does not run, "
        f"so this is plain {spec.name}"
    )


def leaves_out_work(spec: Spec) -> str:
    return f"{spec.name} leaves out the clone's uncommitted changes; `--tvm worktree` takes them"


def moved_submodule(path: str, commit: str) -> str:
    return f"{path} is checked out at {commit[:10]}, which is not the commit that HEAD pins"


def _series(spec: Spec) -> str:
    assert spec.series
    return spec.series.name
