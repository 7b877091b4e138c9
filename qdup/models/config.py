"""The hyperparameters of one run."""

import dataclasses
import math
import numbers
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self, cast

from qdup.errors import QdupError


class Constraint(NamedTuple):
    """The valid values of a setting.

    Attributes:
        description: Completes "it must be ..." in an error message.
        is_valid: The predicate, for a value of the setting's type.
    """

    description: str
    is_valid: Callable[[Any], bool]


COUNT = Constraint("an integer >= 1", lambda value: value >= 1)
COUNT_OR_ZERO = Constraint("an integer >= 0", lambda value: value >= 0)
SIZE = Constraint("an integer from 1 to 4096", lambda value: 1 <= value <= 4096)
DEPTH = Constraint("an integer from 1 to 16", lambda value: 1 <= value <= 16)
POSITIVE_FRACTION = Constraint("above 0 and at most 1", lambda value: 0 < value <= 1)
PROPER_FRACTION = Constraint("at least 0 and below 1", lambda value: 0 <= value < 1)
NON_NEGATIVE = Constraint("a finite number >= 0", lambda value: 0 <= value < math.inf)
SEED = Constraint("an integer from 0 to 2^32 - 1", lambda value: 0 <= value < 2**32)
BOOLEAN = Constraint("True or False", lambda _: True)
R_BOXES = "paper", "absolute", "cosine", "bilinear"
DROPOUT_PLACEMENTS = "last", "hidden", "all"  # each is a superset of the previous one
L2_SCOPES = "feed-forward", "non-recurrent", "all"
ACCEPTED_TYPES = {int: numbers.Integral, float: numbers.Real, bool: bool, str: str}


def make_choice_constraint(choices: tuple[str, ...]) -> Constraint:
    """Returns a constraint that accepts only `choices`."""
    return Constraint(f"one of {', '.join(choices)}", choices.__contains__)


def setting[T](default: T, constraint: Constraint, help_text: str, models: Sequence[str] = ()) -> T:
    """Declares a field of `Config`, which also becomes an option of `qdup train`.

    Args:
        default: The default value.
        constraint: The valid values.
        help_text: The option's help. A prefix such as "lstm, gru: " is shorthand for `models`.
        models: The only models that use the setting. If empty, it applies to all.

    Returns:
        A dataclass field, whose metadata has the keys "constraint", "help" and "models".
    """
    if models:
        help_text = f"{', '.join(models)}: {help_text}"
    elif ": " in help_text:
        models = help_text.partition(": ")[0].split(", ")
    metadata = {"constraint": constraint, "help": help_text, "models": list(models)}
    return field(default=default, metadata=metadata)


@dataclass(frozen=True)
class Config:
    """A run's hyperparameters. The defaults are common to the Quora rows; `ROWS` overrides them.

    Each field's help text documents it.

    Raises:
        QdupError: A value violates its field's constraint, or two values are incompatible.
    """

    k: int = setting(200, SIZE, "units in each hidden layer")
    max_tokens: int = setting(100, SIZE, "truncate each question to this many tokens")
    epochs: int = setting(10, COUNT, "passes over the training pairs")
    early_stopping_epochs: int = setting(
        0, COUNT_OR_ZERO, "stop after this many epochs without improvement on dev; 0 disables it"
    )
    train_share: float = setting(1.0, POSITIVE_FRACTION, "fraction of the training pairs to use")
    batch_size: int = setting(100, COUNT, "pairs per training step")
    batch_tokens: int = setting(
        10**6, COUNT, "split a batch with more tokens into several steps, to bound memory"
    )
    keep_prob: float = setting(1.0, POSITIVE_FRACTION, "dropout keep probability of hidden units")
    dropout_placement: str = setting(
        "last",
        make_choice_constraint(DROPOUT_PLACEMENTS),
        "apply keep_prob to the last hidden layer (last), to each (hidden), "
        "or also to the encoder's outputs (all)",
    )
    input_keep_prob: float = setting(
        1.0, POSITIVE_FRACTION, "keep probability of the word vectors, if a model has input dropout"
    )
    l2: float = setting(0.0, NON_NEGATIVE, "β of the penalty β·Σw²/2 on weight matrices")
    l2_scope: str = setting(
        "feed-forward",
        make_choice_constraint(L2_SCOPES),
        "penalise feed-forward layers only (feed-forward), attention too (non-recurrent), "
        "or RNNs too (all)",
    )
    learning_rate: float = setting(0.001, POSITIVE_FRACTION, "Adam's learning rate")
    warm_up: float = setting(
        0.0, PROPER_FRACTION, "fraction of the steps over which the learning rate rises from 0"
    )
    decay: bool = setting(False, BOOLEAN, "decay the learning rate to 0 after the warm-up")
    clip_norm: float = setting(
        0.0, NON_NEGATIVE, "scale the gradient down to this global norm; 0 disables it"
    )
    beta_1: float = setting(0.99, PROPER_FRACTION, "Adam's decay rate for the first moment")
    beta_2: float = setting(0.999, PROPER_FRACTION, "Adam's decay rate for the second moment")
    tune_embeddings: bool = setting(True, BOOLEAN, "make the word vectors trainable")
    fold_case: bool = setting(True, BOOLEAN, "lower-case tokens if the vector file is uncased")
    average_weights: bool = setting(False, BOOLEAN, "evaluate and save each epoch's mean weights")
    bucket: bool = setting(True, BOOLEAN, "batch pairs by length, to reduce padding")
    mix_lengths: bool = setting(
        True, BOOLEAN, "bucket only each batch's longest third, and sample the rest at random"
    )
    bfloat16: bool = setting(False, BOOLEAN, "train in mixed precision, if the device supports it")
    cpu_rewrites: bool = setting(True, BOOLEAN, "on a CPU, apply equivalent, faster graph rewrites")
    seed: int = setting(0, SEED, "seeds the weights, dropout and batch order, but not the split")
    relu_layers: int = setting(2, DEPTH, "ReLU layers before the softmax", models=["relation"])
    attention_k: int = setting(100, SIZE, "units in the AT-Box", models=["relation"])
    r_c: bool = setting(True, BOOLEAN, "apply an R-Box to the convolutions", models=["relation"])
    r_b: bool = setting(True, BOOLEAN, "apply an R-Box to the BiLSTM", models=["relation"])
    at_box: bool = setting(True, BOOLEAN, "pool with the AT-Box, not a mean", models=["relation"])
    r_box: str = setting(
        "paper",
        make_choice_constraint(R_BOXES),
        f"the R-Box's function, one of {', '.join(R_BOXES)}",
        models=["relation"],
    )
    bidirectional: bool = setting(False, BOOLEAN, "use a bidirectional RNN", models=["lstm", "gru"])
    intra_attention: bool = setting(
        False, BOOLEAN, "add self-attention within each question", models=["decomposable"]
    )
    match_words: bool = setting(
        False, BOOLEAN, "add exact-match features to each word", models=["decomposable", "enhanced"]
    )
    blocks: int = setting(2, DEPTH, "number of encode-align-fuse blocks", models=["enhanced"])
    symmetric: bool = setting(
        False, BOOLEAN, "make the score invariant to the questions' order", models=["enhanced"]
    )

    def __post_init__(self) -> None:
        for config_field in dataclasses.fields(self):
            name, field_type = config_field.name, cast(type, config_field.type)
            value = getattr(self, name)
            description, is_valid = config_field.metadata["constraint"]
            if not isinstance(value, ACCEPTED_TYPES[field_type]) or not is_valid(value):
                raise QdupError(f"{name} is {value!r}; it must be {description}")
            object.__setattr__(self, name, field_type(value))  # NumPy scalars aren't valid in JSON
        if self.beta_1**2 >= self.beta_2:
            raise QdupError(
                "`beta_2` must exceed `beta_1 ** 2`; "
                f"received beta_1={self.beta_1}, beta_2={self.beta_2}"
            )
        if not (self.r_c or self.r_b):
            raise QdupError(
                "`r_c` or `r_b` must be True; to remove both R-Boxes, set `at_box` to False instead"
            )

    def replace(self, **overrides: Any) -> Self:
        """Copies this config.

        Args:
            **overrides: New values, by field name.

        Returns:
            The copy, with `overrides` applied.

        Raises:
            QdupError: A name is not a field, or a value is invalid.
        """
        field_names = [config_field.name for config_field in dataclasses.fields(self)]
        if unknown_names := [name for name in overrides if name not in field_names]:
            raise QdupError(
                f"unknown setting {unknown_names[0]}; choose from {', '.join(field_names)}"
            )
        return dataclasses.replace(self, **overrides)
