from tests.components.data.conftest import read, save  # noqa: F401
