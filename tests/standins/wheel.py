"""A history over a real wheel's Python tree, tagged as that release."""

from pathlib import Path

from tests.standins.repository import Repository


def wheel_history(path, wheel, version="0.26.0", more=None):
    """One commit, tagged, which is its `release`. `wheel` is a prepared folder, which holds `python/tvm`."""
    package = Path(wheel, "python/tvm")
    modules = (module for module in sorted(package.rglob("*.py")) if module.name != "_version.py")
    repository = Repository(path)
    files = {f"python/tvm/{module.relative_to(package)}": module.read_bytes() for module in modules}
    repository.release = repository.commit(f"Release {version}", files | (more or {}))
    repository.tag(f"v{version}")
    return repository
