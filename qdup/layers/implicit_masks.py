"""Reads and sets the implicit masks that Keras attaches to tensors, as `mask_zero=True` does.

Keras's public interface, `compute_mask`, sees only a layer's first argument. Ours have up to four
masked arguments, whose lengths differ.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import keras
from keras.src.backend.common.masking import get_keras_mask, set_keras_mask

from qdup.layers.masking import Tensor

type MaskSource = str | int | None


def find_implicit_masks(
    sequences: Sequence[tuple[str, Tensor]], *, trace: bool
) -> dict[str, Tensor]:
    """Collects implicit masks.

    Args:
        sequences: Pairs of a length axis's name and a tensor, (batch, length, width).
        trace: Whether to recover discarded masks with `trace_mask`.

    Returns:
        For each axis, the first implicit mask among its tensors, as booleans, if there is one.
    """
    masks = {}
    for axis, sequence in sequences:
        if (
            axis not in masks
            and (mask := trace_mask(sequence, {}) if trace else get_keras_mask(sequence))
            is not None
        ):
            is_boolean = keras.backend.standardize_dtype(mask.dtype) == "bool"
            masks[axis] = mask if is_boolean else keras.ops.cast(mask, "bool")
    return masks


def trace_mask(tensor: Tensor, cache: dict[int, Any]) -> Tensor | None:
    """Recomputes the implicit mask of a symbolic tensor, which an RNN of Keras 3.16 discards.

    Args:
        tensor: A tensor of a functional model.
        cache: The results so far, by the `id` of a tensor. Initially empty.

    Returns:
        The mask that `tensor` would have if RNNs propagated theirs, or None.
    """
    if (mask := get_keras_mask(tensor)) is not None or not hasattr(tensor, "_keras_history"):
        return mask
    if id(tensor) not in cache:
        cache[id(tensor)] = None
        layer, node_index, output_index = tensor._keras_history
        arguments = layer._inbound_nodes[node_index].arguments
        is_rnn = isinstance(layer, keras.layers.RNN | keras.layers.Bidirectional)
        if arguments.args and (is_rnn or getattr(layer, "supports_masking", False)):
            inputs, mask = arguments.args[0], arguments.kwargs.get("mask")
            if mask is None:
                mask = keras.tree.map_structure(lambda item: trace_mask(item, cache), inputs)
            if any(item is not None for item in keras.tree.flatten(mask)):
                if isinstance(layer, keras.layers.RNN) and layer.go_backwards:
                    mask = keras.ops.flip(mask, 1)  # the outputs are in reverse order
                masks = keras.tree.flatten(layer.compute_mask(inputs, mask))
                cache[id(tensor)] = dict(enumerate(masks)).get(output_index)
    return cache[id(tensor)]


def make_full_mask(sequence: Tensor) -> Tensor:
    """Returns a mask that includes every position of `sequence`, (batch, length, width)."""
    return keras.ops.ones_like(sequence[:, :, 0], dtype="bool")


def attach_masks(outputs: Any, sources: Sequence[MaskSource], masks: Mapping[str, Tensor]) -> None:
    """Sets the implicit masks of a layer's outputs.

    Args:
        outputs: A tensor, or a tuple of tensors.
        sources: For each output: a key of `masks`, the index of the output that is its mask, or
            None. Outputs beyond its length get no mask.
        masks: The mask of each length axis that has an implicit one.
    """
    tensors = keras.tree.flatten(outputs)
    for tensor, source in zip(tensors, sources, strict=False):
        if isinstance(source, int):
            set_keras_mask(tensor, tensors[source])
        elif source is not None and source in masks:
            set_keras_mask(tensor, masks[source])
