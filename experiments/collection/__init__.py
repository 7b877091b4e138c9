"""Benchmarks and stress tests of collections and of `qdup serve`."""
