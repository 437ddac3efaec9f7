"""Readers of Office files and e-books."""
