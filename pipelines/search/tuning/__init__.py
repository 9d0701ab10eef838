"""Runs the allocator's trials on Ray Tune. `run.py` puts the parts together."""
