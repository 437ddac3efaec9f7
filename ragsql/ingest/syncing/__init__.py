"""Bringing a collection in step with its paths."""
