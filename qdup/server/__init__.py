"""The HTTP interface of a collection: its routes, its access checks and its process."""
