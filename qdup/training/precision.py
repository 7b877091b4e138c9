"""Mixed precision for the training step: bfloat16 doubles the speed of large matrix products."""

from collections.abc import Iterator
from contextlib import contextmanager

import keras


@contextmanager
def use_bfloat16(model: keras.Model) -> Iterator[None]:
    """Sets the compute dtype of `model` to bfloat16, and restores float32 on exit.

    Args:
        model: The model. Its weights and its output layer remain in float32.
    """
    layers = [layer for layer in list_sublayers(model) if layer is not model.layers[-1]]
    try:
        for layer in layers:
            layer.dtype_policy = "mixed_bfloat16"
        yield
    finally:
        for layer in layers:
            layer.dtype_policy = "float32"


def list_sublayers(parent: keras.Layer) -> list[keras.Layer]:
    """Lists nested layers recursively. Keras has no public API for this.

    Args:
        parent: A model, or a layer whose attributes are sublayers or sequences of sublayers.

    Returns:
        Each descendant of `parent` once.
    """
    attributes = parent.layers if isinstance(parent, keras.Model) else vars(parent).values()
    sublayers: dict[int, keras.Layer] = {}
    for attribute in attributes:
        for value in attribute if isinstance(attribute, list | tuple) else [attribute]:
            if isinstance(value, keras.Layer) and id(value) not in sublayers:
                sublayers |= {id(layer): layer for layer in [value, *list_sublayers(value)]}
    return list(sublayers.values())
