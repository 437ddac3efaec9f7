"""Cutting, embedding and storing documents."""
