"""Tells whether two questions ask the same thing."""

import pkgutil
from typing import TYPE_CHECKING

from qdup.errors import QdupError
from qdup.telemetry import disable_telemetry

if TYPE_CHECKING:
    from qdup.api.adapt import adapt
    from qdup.api.analyse import analyse
    from qdup.api.cache import clear_cache, get_cache_info
    from qdup.api.collection import Collection
    from qdup.api.datasets import make_datasets
    from qdup.api.export import export
    from qdup.api.find import find
    from qdup.api.loading import load
    from qdup.api.scoring import align, compare, evaluate, score, shell
    from qdup.api.serve import serve
    from qdup.api.tensorboard import start_tensorboard
    from qdup.api.topics import topics
    from qdup.api.train import train
    from qdup.models.config import Config
    from qdup.training.trainer import Callback

__all__ = [
    "Callback",
    "Collection",
    "Config",
    "QdupError",
    "adapt",
    "align",
    "analyse",
    "clear_cache",
    "compare",
    "evaluate",
    "export",
    "find",
    "get_cache_info",
    "load",
    "make_datasets",
    "score",
    "serve",
    "shell",
    "start_tensorboard",
    "topics",
    "train",
]
_API_MODULE_BY_FUNCTION = {
    "Collection": "collection",
    "adapt": "adapt",
    "align": "scoring",
    "analyse": "analyse",
    "clear_cache": "cache",
    "compare": "scoring",
    "evaluate": "scoring",
    "export": "export",
    "find": "find",
    "get_cache_info": "cache",
    "load": "loading",
    "make_datasets": "datasets",
    "score": "scoring",
    "serve": "serve",
    "shell": "scoring",
    "start_tensorboard": "tensorboard",
    "topics": "topics",
    "train": "train",
}
_MODULE_BY_CLASS = {"Callback": "qdup.training.trainer", "Config": "qdup.models.config"}

disable_telemetry()


def __getattr__(name: str) -> object:
    """Imports the public function `name` on first use, so `qdup --help` imports no dependency."""
    if name in _MODULE_BY_CLASS:
        return pkgutil.resolve_name(f"{_MODULE_BY_CLASS[name]}:{name}")
    if name not in _API_MODULE_BY_FUNCTION:
        raise AttributeError(f"module 'qdup' has no attribute {name!r}")
    return pkgutil.resolve_name(f"qdup.api.{_API_MODULE_BY_FUNCTION[name]}:{name}")


def __dir__() -> list[str]:
    return __all__
