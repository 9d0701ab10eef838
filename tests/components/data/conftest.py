import pytest

from seqarena.components.data.tables.dataset import ReadOptions
from seqarena.components.reading.reader import read_dataset


@pytest.fixture
def save(tmp_path):
    def save(content, name="data.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def read(save):
    def read(content, name="data.csv", task=None, **options):
        return read_dataset(save(content, name), ReadOptions(**options), task)

    return read
