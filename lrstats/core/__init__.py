"""Families, the block matrix, sources of rows, threads and errors."""
