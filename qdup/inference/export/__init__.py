"""Writes a run as a TensorFlow SavedModel and a tokenizer, which work without qdup."""
