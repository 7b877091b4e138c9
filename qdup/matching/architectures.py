"""Rewrites the weights of BERT's relatives as those of a BERT, for `build_bert_graph`."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from qdup.matching.tokenization import MAX_TOKENS

# By `model_type`: each part of a weight's name, and BERT's name for it.
WEIGHT_RENAMES: dict[str, dict[str, str]] = {
    "bert": {"LayerNorm.gamma": "LayerNorm.weight", "LayerNorm.beta": "LayerNorm.bias"},
    "roberta": {},
    "xlm-roberta": {},
    "mpnet": {
        "attn.q.": "self.query.",
        "attn.k.": "self.key.",
        "attn.v.": "self.value.",
        "attn.o.": "output.dense.",
        "attention.LayerNorm": "attention.output.LayerNorm",
    },
    "distilbert": {
        "transformer.": "encoder.",
        "q_lin": "self.query",
        "k_lin": "self.key",
        "v_lin": "self.value",
        "out_lin": "output.dense",
        "sa_layer_norm": "attention.output.LayerNorm",
        "ffn.lin1": "intermediate.dense",
        "ffn.lin2": "output.dense",
        "output_layer_norm": "output.LayerNorm",
    },
}
STATIC_MODEL_TYPE = "model2vec"
CONFIG_RENAMES = {"n_layers": "num_hidden_layers", "n_heads": "num_attention_heads"}
TASK_MODEL_PREFIX = re.compile(r"^(?:bert|roberta|mpnet|distilbert)\.")
POSITION_OFFSETS = {"roberta": 2, "xlm-roberta": 2, "mpnet": 2}  # positions follow the padding id
MAX_BUCKETED_DISTANCE = 128  # MPNet's


def is_convertible(config: Mapping[str, Any]) -> bool:
    """Returns whether `convert_to_bert` supports the model whose `config.json` is `config`."""
    return (
        config.get("model_type") in WEIGHT_RENAMES
        and config.get("hidden_act", config.get("activation")) == "gelu"
        and config.get("position_embedding_type", "absolute") == "absolute"
    )


def convert_to_bert(
    weights: Mapping[str, np.ndarray], config: Mapping[str, Any]
) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """Converts a model for which `is_convertible` holds.

    Args:
        weights: The model's parameters, by name.
        config: The contents of its `config.json`.

    Returns:
        The arguments of `build_bert_graph`.
    """
    model_type, converted = config["model_type"], {}
    for name, weight in weights.items():
        for old_part, new_part in WEIGHT_RENAMES[model_type].items():
            name = name.replace(old_part, new_part)
        converted[TASK_MODEL_PREFIX.sub("", name)] = weight.astype(np.float32, copy=False)
    positions_name = "embeddings.position_embeddings.weight"
    positions = converted[positions_name][POSITION_OFFSETS.get(model_type, 0) :]
    converted[positions_name] = positions
    converted.setdefault("embeddings.token_type_embeddings.weight", np.zeros_like(positions[:1]))
    if (bucket_biases := converted.get("encoder.relative_attention_bias.weight")) is not None:
        buckets = _compute_distance_buckets(len(bucket_biases))
        converted["attention_bias"] = bucket_biases[buckets].transpose(2, 0, 1)[None]
    renamed_config = {CONFIG_RENAMES.get(name, name): value for name, value in config.items()}
    return converted, {"layer_norm_eps": 1e-12} | renamed_config


def _compute_distance_buckets(bucket_count: int) -> np.ndarray:
    """Returns each (query, key) position's bucket: exact if near, and logarithmic if far."""
    offsets = np.arange(MAX_TOKENS) - np.arange(MAX_TOKENS)[:, None]
    distances, side_count, exact_count = np.abs(offsets), bucket_count // 2, bucket_count // 4
    fractions = np.log2(distances.clip(1) / exact_count) / np.log2(
        MAX_BUCKETED_DISTANCE / exact_count
    )
    far_buckets = (exact_count * (1 + fractions)).astype(int).clip(max=side_count - 1)
    return np.where(distances < exact_count, distances, far_buckets) + side_count * (offsets > 0)
