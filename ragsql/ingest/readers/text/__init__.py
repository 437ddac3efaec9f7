"""Readers of prose, markup and code."""
