"""A run's result document and its self-contained HTML report, and the attention maps of `seqarena explain`."""
