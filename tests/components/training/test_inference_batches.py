import numpy as np
import pytest

from seqarena.components.training.batches import sorted_by_length


@pytest.mark.parametrize("count", [0, 1, 120, 20_000])
def test_every_example_comes_once_within_the_limit_and_with_little_padding(count):
    lengths = np.random.default_rng(0).lognormal(2.6, 0.6, count).astype(np.int64)
    batches = sorted_by_length(lengths, 4096)
    padded = [len(batch) * lengths[batch].max() for batch in batches]
    assert sorted(row for batch in batches for row in batch) == list(range(count))
    assert max(padded, default=0) <= 4096
    assert sum(padded) <= 1.4 * lengths.sum()
    assert len(batches) <= 1.2 * lengths.sum() / 4096 + 12
