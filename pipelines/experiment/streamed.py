"""The record of a streamed dataset: how many rows were sampled, and how many went to shards."""

from seqarena.components.base.settings import Settings

RECORD = "record.json"


class Streamed(Settings):
    sampled: int
    rows: int
    cutoff: float | None
    """A row is in the sample if its rank is no higher, as are a few others. None for a running text."""
    digest: str

    @property
    def sentence(self) -> str:
        return (
            f"The held-out parts, the vocabulary and the baselines come from a sample of {self.sampled:,} rows. "
            f"The networks also train on the other {self.rows:,}, as a stream."
        )
