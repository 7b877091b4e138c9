"""Converts the files of a run from an earlier format to the current one, in memory."""

from collections.abc import Sequence
from typing import Any

from qdup.io.serialization import Arrays

FORMAT = 2

# Format 1 stored none of these settings, and format 2 may lack the last. These values reproduce
# the behaviour without them.
FORMAT_1_CONFIG = {
    "dropout_placement": "hidden",
    "l2_scope": "all",
    "fold_case": False,
    "mix_lengths": False,
    "early_stopping_epochs": 0,
    "cpu_rewrites": True,
    "clip_norm": 0.0,
}


def migrate_config(config: dict[str, Any]) -> dict[str, Any]:
    """Returns the `config` of a settings.json with the settings that its format lacked."""
    return config | {name: value for name, value in FORMAT_1_CONFIG.items() if name not in config}


def migrate_checkpoint(arrays: Arrays, state_names: Sequence[str]) -> Arrays:
    """Renames the keys of a format 1 checkpoint: `under_way`, `variable_0`, `variable_1`, ...

    Args:
        arrays: The contents of checkpoint.npz, in any format.
        state_names: The keys of `TrainStep.get_state`, in the order of format 1's variables.

    Returns:
        The arrays under their current keys.

    Raises:
        KeyError: A format 1 checkpoint lacks an array.
    """
    if "under_way" not in arrays:
        return arrays
    state = {name: arrays[f"variable_{index}"] for index, name in enumerate(state_names)}
    return {"history": arrays["history"], "epoch_progress": arrays["under_way"], **state}
