"""Frequencies and opening times: stepping through times, and printing them."""
