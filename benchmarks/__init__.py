"""Measurements of ragsql beside its peers. docs/benchmarks.md has the method and the figures."""
