"""Loading, batching, swaps and canaries."""
