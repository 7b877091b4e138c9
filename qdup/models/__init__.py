"""Functional-API model builders, their `Config`, and the registry of rows."""

import warnings

# Keras warns that an RNN doesn't propagate its mask. The builders pass every mask explicitly.
warnings.filterwarnings(
    "ignore", r"Layer '\w+' \(of type (LSTM|GRU|Bidirectional)\) was passed .* a mask"
)
