"""Splitting rows of text so that copies stay in one part."""
