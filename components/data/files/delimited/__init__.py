"""Delimited text, and the grids of rows that workbooks share with it."""
