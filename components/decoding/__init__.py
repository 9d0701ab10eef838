"""The one decoder: greedy, beam search and sampling over any `Writer`."""
