"""The registry of trainable rows. A row is a model builder and its hyperparameters for a task."""

from __future__ import annotations

import pkgutil
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, cast

from qdup.errors import QdupError
from qdup.models.config import Config

if TYPE_CHECKING:
    from qdup.models.pretrained import PretrainedEncoder

type Builder = Callable[..., Any]  # (config, a, b, class_count) -> keras.Model


class Row(NamedTuple):
    """An entry of `ROWS`, which is one row of a results table.

    Attributes:
        builder: "module:function" under `qdup.models`. It is resolved lazily, so that listing the
            rows doesn't import Keras. A user's builder is the function itself.
        config: The default hyperparameters.
        input_type: The token representation: word vectors, word hash codes, or the embeddings of a
            pretrained encoder's word pieces.
    """

    builder: str | Builder
    config: Config
    input_type: Literal["vectors", "codes", "pieces"] = "vectors"

    @property
    def branch_count(self) -> int:
        """The number of parallel branches in the graph: 1 for a cross-encoder, otherwise 2."""
        return 1 if self.input_type == "pieces" else 2


RECURRENT_CONFIG = Config(keep_prob=0.5, l2=0.01)
ATTENTION_CONFIG = Config(k=100, max_tokens=50, keep_prob=0.3, l2=0.01)

# Also applied to a Quora row that is trained on SNLI.
SNLI_OVERRIDES: dict[str, Any] = {
    "keep_prob": 0.9,
    "dropout_placement": "hidden",
    "l2": 0,
    "l2_scope": "all",
    "beta_1": 0.9,
    "tune_embeddings": False,
}
SNLI_CONFIG = Config(k=100, epochs=10, **SNLI_OVERRIDES)
LEXICAL_CONFIG = SNLI_CONFIG.replace(batch_size=512, l2=0.001)
RELATION_CONFIG = SNLI_CONFIG.replace(
    k=600,
    epochs=30,
    early_stopping_epochs=2,  # the paper gives no number of epochs
    batch_size=512,
    keep_prob=0.8,
    dropout_placement="all",
    l2=0.0001,  # without it, W^m M_v saturates the AT-Box's tanh, and the attention is uniform
    relu_layers=1,
    bfloat16=True,
)

DEFAULT_ENCODER = "cross-encoder/ms-marco-MiniLM-L6-v2"  # not trained on Quora or SNLI
EXTENSION_CONFIG = Config(
    beta_1=0.9,
    warm_up=0.06,
    decay=True,
    dropout_placement="hidden",
    l2_scope="all",
    fold_case=False,
    mix_lengths=False,  # these models' cost is proportional to the padded length
)
ENHANCED_CONFIG = EXTENSION_CONFIG.replace(
    k=128,
    epochs=5,
    batch_size=128,
    keep_prob=0.9,
    learning_rate=0.002,
    tune_embeddings=False,
    match_words=True,
)
FINETUNED_CONFIG = EXTENSION_CONFIG.replace(  # a single epoch needs no dropout
    epochs=1, batch_size=64, batch_tokens=3000, learning_rate=0.00015, bfloat16=True
)

ROWS = {
    "quora/bow": Row("bow:build_bow", Config(keep_prob=0.2, l2=0.001)),
    "quora/lstm": Row("recurrent:build_lstm", RECURRENT_CONFIG),
    "quora/gru": Row("recurrent:build_gru", RECURRENT_CONFIG),
    "quora/attention": Row("attention:build_attention", ATTENTION_CONFIG),
    "quora/word-by-word": Row("attention:build_word_by_word", ATTENTION_CONFIG),
    "quora/two-way": Row("attention:build_two_way", ATTENTION_CONFIG),
    "quora/decomposable": Row(
        "decomposable:build_decomposable",
        Config(epochs=20, batch_size=50, keep_prob=0.8, dropout_placement="hidden"),
    ),
    "quora/enhanced": Row("enhanced:build_enhanced", ENHANCED_CONFIG.replace(symmetric=True)),
    "quora/finetuned": Row("finetuned:build_finetuned", FINETUNED_CONFIG, input_type="pieces"),
    "snli/lexicalized": Row("lexicalized:build_lexicalized", LEXICAL_CONFIG, input_type="codes"),
    "snli/lstm": Row("recurrent:build_snli_lstm", SNLI_CONFIG),
    "snli/lstm-shared": Row("recurrent:build_shared_lstm", SNLI_CONFIG),
    "snli/word-by-word": Row("attention:build_word_by_word", SNLI_CONFIG),
    "snli/relation": Row("relation:build_relation", RELATION_CONFIG),
    "snli/enhanced": Row("enhanced:build_enhanced", ENHANCED_CONFIG),
    "snli/finetuned": Row("finetuned:build_finetuned", FINETUNED_CONFIG, input_type="pieces"),
}

# For answer selection, a model has its SNLI settings with these overrides, chosen on WikiQA's dev.
WIKIQA_OVERRIDES: dict[str, dict[str, Any]] = {
    "enhanced": {"epochs": 4, "fold_case": True},
    "relation": {"k": 120, "epochs": 4, "batch_size": 64, "bfloat16": False},
}


def is_extension(name: str) -> bool:
    """Returns whether the row called `name` is an extension, excluded from the papers' tables."""
    return name.partition("/")[2] in ("enhanced", "finetuned")


def find_row(name: str) -> Row:
    """Looks up a row. A model that is registered for one task is available for every task.

    Args:
        name: "task/model".

    Returns:
        The row. A Quora model on SNLI has `SNLI_OVERRIDES` applied; on WikiQA, also its entry
        of `WIKIQA_OVERRIDES`.

    Raises:
        QdupError: The task or the model is unknown.
    """
    task_name, _, model_name = name.partition("/")
    if row := ROWS.get(name):
        return row
    if task_name == "quora" and (row := ROWS.get(f"snli/{model_name}")):
        return row
    if task_name == "snli" and (row := ROWS.get(f"quora/{model_name}")):
        return row._replace(config=row.config.replace(**SNLI_OVERRIDES))
    if task_name == "wikiqa" and ROWS.keys() & {f"quora/{model_name}", f"snli/{model_name}"}:
        row = find_row(f"snli/{model_name}")
        return row._replace(config=row.config.replace(**WIKIQA_OVERRIDES.get(model_name, {})))
    raise QdupError(
        f"unknown row {name!r}; choose from {', '.join(ROWS)}, wikiqa/ with any of those "
        "models, or pass FILE.py:FUNCTION"
    )


def make_builder_row(builder: Builder, task_name: str) -> Row:
    """Returns the row of a user's `builder`, with the default settings of the task `task_name`."""
    return Row(builder, Config() if task_name == "quora" else Config(**SNLI_OVERRIDES))


def build_model(
    row: str | Row,
    config: Config,
    width: int,
    class_count: int,
    encoder: PretrainedEncoder | None = None,
) -> Any:
    """Calls a row's builder, and adds the L2 penalty.

    Args:
        row: The row, or its name.
        config: The hyperparameters.
        width: The width of a word vector.
        class_count: The number of labels.
        encoder: The pretrained encoder, if the builder takes one.

    Returns:
        The `keras.Model`.
    """
    from qdup.models.parts import make_pair_inputs
    from qdup.models.regularization import add_l2_penalty

    builder = (find_row(row) if isinstance(row, str) else row).builder
    if isinstance(builder, str):
        builder = cast(Builder, pkgutil.resolve_name(f"qdup.models.{builder}"))
    model = builder(config, *make_pair_inputs(width), class_count, *[encoder] if encoder else [])
    if config.l2:
        add_l2_penalty(model, config.l2, config.l2_scope)
    return model
