"""Pads the token ids of a batch with NumPy, for Keras's `fit` and `predict` on any backend."""

import numpy as np

from qdup.data.tokens import Tokens

MIN_ROUNDED_LENGTH = 16


def pad_batch(
    tokens: Tokens, pair_indices: np.ndarray, *, round_length: bool
) -> tuple[np.ndarray, ...]:
    """Gathers and pads the token ids of a batch.

    Args:
        tokens: The token ids of every pair.
        pair_indices: The pairs of the batch.
        round_length: Whether to pad both questions to one of 16, 24, 32, 48, 64, 96, ..., so that
            XLA compiles few shapes. The length never exceeds the longest in `tokens`.

    Returns:
        The ids of the first and of the second questions, (batch_size, length). Only padding is 0.
    """
    starts, lengths = tokens.starts[pair_indices].T, tokens.lengths[pair_indices].T
    padded_lengths = lengths.max(axis=1)
    if round_length:
        padded_lengths[:] = min(_round_up_length(int(padded_lengths.max())), tokens.max_length)
    arrays: list[np.ndarray] = []
    for side in 0, 1:
        positions = np.arange(padded_lengths[side])
        mask = positions < lengths[side, :, None]
        arrays.append(tokens.ids[(starts[side, :, None] + positions) * mask] * mask)
    return tuple(arrays)


def _round_up_length(length: int) -> int:
    """Returns the first of 16, 24, 32, 48, ... that is at least `length`."""
    power_of_two = 1 << (max(length, MIN_ROUNDED_LENGTH) - 1).bit_length()
    intermediate_length = power_of_two * 3 // 4
    return (
        intermediate_length
        if max(length, MIN_ROUNDED_LENGTH) <= intermediate_length
        else power_of_two
    )
