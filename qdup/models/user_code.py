"""Imports a user's builder and custom layers. Only a caller names them; a stored run never does."""

import functools
import importlib
import importlib.util
import inspect
import os
import re
import sys
import textwrap
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

from qdup.errors import QdupError
from qdup.io.hashing import hash_json
from qdup.models.registry import Builder
from qdup.runtime.startup import start_backend

type BuilderSource = Builder | str | os.PathLike[str]

# The layer classes of the builders that the caller has named in this process, by class name.
CUSTOM_LAYERS: dict[str, type] = {}
MAX_MESSAGE_LENGTH = 400
MODULE_PREFIX = "_qdup_builder_"  # so that a file named like another module doesn't replace it


@dataclass(frozen=True)
class UserBuilder:
    """A builder that is not in the registry.

    Attributes:
        function: The builder.
        name: `MODULE.FUNCTION`, the model's name in logs and run directories.
        path: The file that defines `function`, for error messages.
        fingerprint: A hash of the model's graph and `layer_hashes`. `validate_builder` sets it.
        layer_hashes: The `hash_source` of each custom layer in the model, by class name.
    """

    function: Builder
    name: str
    path: str
    fingerprint: str = ""
    layer_hashes: dict[str, str | None] = field(default_factory=dict)


def is_builder_source(source: BuilderSource) -> bool:
    """Returns whether `source` is a user's builder, rather than the name of a row."""
    return not isinstance(source, str) or ":" in source or source.endswith(".py")


def load_builder(source: BuilderSource) -> UserBuilder:
    """Resolves a builder, and adds the layers of its module to `CUSTOM_LAYERS`.

    Args:
        source: A function, `"FILE.py:FUNCTION"` or `"MODULE:FUNCTION"`.

    Returns:
        The builder, not yet called.

    Raises:
        QdupError: The import fails, or `source` is not a function with a builder's parameters.
    """
    module = import_custom_layers(source)
    function: Any = source
    if not callable(source):
        location, function_name = _split_source(source)
        if not callable(function := getattr(module, function_name, None)):
            members = inspect.getmembers(module, inspect.isfunction)
            names = [name for name, member in members if inspect.getmodule(member) is module]
            problem = f"has no function {function_name!r}" if function_name else "names no function"
            raise QdupError(
                f"{location}: {problem}; pass {location}:FUNCTION, where FUNCTION is "
                f"{' or '.join(names) or 'a builder that the file defines'}"
            )
    definition = _unwrap_function(function)
    module_name = Path(getattr(module, "__file__", None) or "main").stem
    function_name = getattr(definition, "__name__", type(definition).__name__).strip("<>")
    name = f"{module_name}.{function_name}"
    try:
        inspect.signature(function).bind("config", "a", "b", "class_count")
    except (TypeError, ValueError) as error:
        raise QdupError(
            f"{name}: a builder must take (config, a, b, class_count) and return a keras.Model; "
            f"{error}"
        ) from None
    path = definition.__code__.co_filename if inspect.isfunction(definition) else ""
    return UserBuilder(function, name, path)


def import_custom_layers(source: BuilderSource) -> ModuleType | None:
    """Imports a builder's module, and adds the layers in its namespace to `CUSTOM_LAYERS`.

    Args:
        source: A function, or the name of a file or module, with or without `:FUNCTION`.

    Returns:
        The module, or None if `source` is a function without one.

    Raises:
        QdupError: The module doesn't exist, or raises an exception.
    """
    start_backend()
    import keras

    if callable(source):
        module = inspect.getmodule(_unwrap_function(source))
    else:
        module = _import_module(_split_source(source)[0])
    for _, member in inspect.getmembers(module, inspect.isclass):
        if issubclass(member, keras.Layer) and _is_custom_class(member):
            CUSTOM_LAYERS[member.__name__] = member
    return module


def find_custom_layers(model: Any) -> dict[str, type]:
    """Returns the classes of the layers in `model` that aren't Keras's or qdup's, by name."""
    layer_classes = map(type, model._flatten_layers())  # `model.layers` omits sublayers
    return {cls.__name__: cls for cls in layer_classes if _is_custom_class(cls)}


def hash_source(layer_class: type) -> str | None:
    """Returns a hash of the source code of `layer_class`, or None if that is unavailable."""
    with suppress(OSError, TypeError):
        return hash_json(inspect.getsource(layer_class))
    return None


@contextmanager
def report_user_errors(path: str, subject: str) -> Iterator[None]:
    """Converts any exception within the context to a one-line `QdupError`, chained to it.

    Args:
        path: The user's file. The message starts with its innermost line in the traceback.
        subject: Starts the message if the traceback has no line of that file.
    """
    try:
        yield
    except QdupError:
        raise
    except Exception as error:
        cause: BaseException | None = error
        while cause:  # Keras re-raises a layer's exception, so the innermost may be in the chain
            for frame in traceback.extract_tb(cause.__traceback__):
                if frame.filename == path:
                    subject = f"{Path(path).name}, line {frame.lineno}"
            cause = cause.__cause__ or cause.__context__
        # Keras adds terminal escape codes, and a list of the layer's arguments.
        message = re.sub(r"\x1b\[\d+m|Arguments received.*", "", str(error), flags=re.DOTALL)
        # The innermost message follows each outer layer's config.
        message = message.rpartition("Exception encountered: ")[2]
        message = textwrap.shorten(message, MAX_MESSAGE_LENGTH, placeholder=" ...")
        raise QdupError(f"{subject}: {type(error).__name__}: {message}") from error


def _split_source(source: object) -> tuple[str, str]:
    """Returns the file or module of `source`, and the function's name, which may be empty."""
    location, _, function_name = str(source).rpartition(":")
    return (
        (location, function_name) if location and ".py" not in function_name else (str(source), "")
    )


def _unwrap_function(function: Builder) -> Builder:
    return inspect.unwrap(function.func if isinstance(function, functools.partial) else function)


def _is_custom_class(layer_class: type) -> bool:
    return layer_class.__module__.partition(".")[0] not in ("keras", "qdup")


def _import_module(location: str) -> ModuleType:
    """Imports a file or a module. Its directory, or the current one, is added to `sys.path`."""
    is_file = location.endswith(".py")
    path = Path(location).expanduser().absolute()
    if is_file and not path.is_file():
        raise QdupError(f"{location}: no such file; pass the Python file that defines the builder")
    if (directory := str(path.parent)) not in sys.path:
        sys.path.append(directory)
    with report_user_errors(str(path), location):
        if not is_file:
            return importlib.import_module(location)
        spec: Any = importlib.util.spec_from_file_location(MODULE_PREFIX + path.stem, path)
        sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module
