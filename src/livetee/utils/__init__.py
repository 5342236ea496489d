"""Generic helpers."""
