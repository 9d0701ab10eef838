"""Routes, limits and keys."""
