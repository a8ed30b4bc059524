from tests.github.conftest import cli, github  # noqa: F401
