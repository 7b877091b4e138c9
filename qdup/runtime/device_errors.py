"""Converts the backends' out-of-memory and lost-worker exceptions to one-line errors."""

from collections.abc import Iterator
from contextlib import contextmanager

from qdup.errors import QdupError
from qdup.runtime.cluster import get_worker
from qdup.runtime.devices import describe_device

# Class names, so that neither backend is imported. JAX has one class, and a code in the message.
OUT_OF_MEMORY_CLASS, OUT_OF_MEMORY_CODE = "ResourceExhaustedError", "RESOURCE_EXHAUSTED"
LOST_WORKER_CLASSES = "UnavailableError", "AbortedError", "CancelledError", "DeadlineExceededError"


@contextmanager
def report_device_errors() -> Iterator[None]:
    """Raises `QdupError` if the device runs out of memory, or another worker stops."""
    try:
        yield
    except Exception as error:
        class_name = type(error).__name__
        if class_name == OUT_OF_MEMORY_CLASS or OUT_OF_MEMORY_CODE in str(error):
            raise QdupError(
                f"ran out of memory ({describe_device()}); stop other programs on the device, or "
                "lower --batch-tokens, --batch-size or --max-tokens"
            ) from error
        if class_name in LOST_WORKER_CLASSES and get_worker().worker_count > 1:
            raise QdupError(
                "another worker in TF_CONFIG stopped; repeat the command on every worker to resume"
            ) from error
        raise
