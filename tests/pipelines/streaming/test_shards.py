import pytest

from seqarena.pipelines.streaming.shards import Shards


@pytest.mark.parametrize("workers", [1, 2, 3, 40])
def test_workers_get_equally_many_rows_and_every_row_once_however_uneven_the_shards(workers):
    sizes = {"a": 14, "b": 1, "c": 0, "d": 9}
    shards = Shards(None, sizes, 24)
    shares = [
        [(part["name"], part["offset"] + row) for part in shards.slices(rank, workers) for row in range(part["length"])]
        for rank in range(workers)
    ]
    assert max(map(len, shares)) - min(map(len, shares)) <= 1
    assert [row for share in shares for row in share] == [(name, row) for name in sizes for row in range(sizes[name])]
