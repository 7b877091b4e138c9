"""A masked scan over the length axis that is differentiable under XLA on every backend.

On TensorFlow, `keras.ops.scan` rejects a dynamic length, and XLA can't differentiate
`keras.ops.fori_loop`. The loop of `keras.layers.RNN` has neither limit.
"""

import warnings
from collections.abc import Callable, Sequence

import keras

from qdup.layers.masking import Tensor

type StepFunction = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]

LOOP_NAME = "masked_scan"
# Keras warns that an RNN doesn't propagate its mask, which the caller has anyway.
warnings.filterwarnings("ignore", f"Layer '{LOOP_NAME}' .* a mask")


def scan_sequence(
    step_function: StepFunction, sequence: Tensor, mask: Tensor, initial_state: Tensor
) -> tuple[Tensor, Tensor]:
    """Applies `step_function` to each token of `sequence`.

    Args:
        step_function: Maps a token's vector and the state to an output and the next state.
        sequence: The inputs, (batch, length, width).
        mask: The padding mask of `sequence`. On padding, the output is 0 and the state is kept.
        initial_state: (batch, state_width).

    Returns:
        The outputs, (batch, length, output_width), and the final state.
    """
    dtype = keras.backend.standardize_dtype(sequence.dtype)
    cell = _FunctionCell(step_function, initial_state.shape[-1], dtype)
    loop = keras.layers.RNN(
        cell,
        return_sequences=True,
        return_state=True,
        zero_output_for_mask=True,
        dtype=dtype,
        name=LOOP_NAME,
    )
    outputs, final_state = loop(sequence, initial_state=[initial_state], mask=mask)
    return outputs, final_state


class _FunctionCell(keras.Layer):
    """An RNN cell without weights of its own."""

    def __init__(self, step_function: StepFunction, state_size: int, dtype: str) -> None:
        super().__init__(dtype=dtype)
        self.step_function, self.state_size, self.built = step_function, state_size, True

    def call(self, inputs: Tensor, states: Sequence[Tensor]) -> tuple[Tensor, list[Tensor]]:
        output, next_state = self.step_function(inputs, states[0])
        return output, [next_state]
