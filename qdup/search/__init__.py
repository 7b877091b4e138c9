"""Hybrid retrieval: the search space, its lexical part, and nearest-neighbour search."""
