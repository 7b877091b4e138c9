"""A stored collection: items, labels, a search index and stable groups, in one SQLite file."""
