"""Starts the Keras backend. The import takes seconds, so it is deferred until a model is needed."""

import ctypes
import functools
import gc
import importlib.util
import os
from contextlib import nullcontext
from pathlib import Path

from qdup.console import logger
from qdup.errors import QdupError
from qdup.runtime.cluster import get_worker
from qdup.runtime.startup_log import filter_stderr, format_startup_error

NVIDIA_DEVICE = Path("/dev/nvidiactl")
DEFAULT_BRANCH_COUNT = 2  # one per question
DEVICES = "auto", "cpu", "gpu"


def get_backend_name() -> str:
    """Returns the Keras backend that QDUP_BACKEND selects, unvalidated."""
    return os.environ.get("QDUP_BACKEND") or "tensorflow"


def start_backend(
    branch_count: int = DEFAULT_BRANCH_COUNT, device: str = "auto", *, join_cluster: bool = False
) -> None:
    """Starts TensorFlow, or JAX if QDUP_BACKEND is `jax`. Call it before importing Keras.

    Args:
        branch_count: As for `start_tensorflow`.
        device: One of `DEVICES`. `"auto"` selects the GPUs if there are any.
        join_cluster: Whether to wait for the other workers in TF_CONFIG, if there are any.

    Raises:
        QdupError: The backend can't start, or `device` is unavailable.
    """
    if device not in DEVICES:
        raise QdupError(f"device is {device!r}; it must be one of {', '.join(DEVICES)}")
    if device == "cpu":
        os.environ.update(CUDA_VISIBLE_DEVICES="-1", JAX_PLATFORMS="cpu")
    join_cluster = join_cluster and get_worker().worker_count > 1
    match backend := get_backend_name():
        case "tensorflow":
            start_tensorflow(branch_count, join_cluster=join_cluster)
        case "jax" if join_cluster:
            raise QdupError("TF_CONFIG needs TensorFlow; unset it or QDUP_BACKEND")
        case "jax" if importlib.util.find_spec("jax"):
            os.environ["KERAS_BACKEND"] = "jax"
            os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        case _:
            raise QdupError(
                f"QDUP_BACKEND is {backend!r}; unset it, or install JAX and set it to jax"
            )

    from qdup.runtime.devices import has_gpu

    if device == "gpu" and not has_gpu():
        cause = diagnose_cuda(backend) or "this machine has none, or CUDA_VISIBLE_DEVICES hides it"
        raise QdupError(f"device is gpu, but no GPU is usable: {cause}")
    if device == "cpu" and has_gpu():
        raise QdupError("device is cpu, but this process already uses a GPU; start a new process")
    if device == "auto" and not has_gpu():
        _log_cpu_fallback(backend)


@functools.cache
def start_tensorflow(
    branch_count: int = DEFAULT_BRANCH_COUNT, *, join_cluster: bool = False
) -> None:
    """Imports TensorFlow with its start-up log suppressed. Call it before importing Keras.

    A fatal error is reported as one line on stderr. With `TF_CPP_MIN_LOG_LEVEL` below 3,
    TensorFlow's own log is left unfiltered.

    Args:
        branch_count: The number of independent branches in the model's graph. Each gets an equal
            number of intra-op threads: for small operations, running the branches in parallel is
            faster than splitting each operation over every core. Only the first call applies it.
        join_cluster: Whether to connect to the other workers in TF_CONFIG.

    Raises:
        QdupError: TensorFlow can't be imported, or can't compile a function.
    """
    os.environ["KERAS_BACKEND"] = "tensorflow"
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    # Otherwise the kernel maps and zeroes each large allocation: a third of `finetuned`'s time.
    os.environ.setdefault("TF_CPU_ALLOCATOR_USE_BFC", "true")
    thread_count = max(1, (os.process_cpu_count() or 1) // branch_count)
    os.environ.setdefault("TF_NUM_INTRAOP_THREADS", str(thread_count))

    # TensorFlow's C++ code logs to file descriptor 2 before it reads TF_CPP_MIN_LOG_LEVEL.
    is_quiet = os.environ["TF_CPP_MIN_LOG_LEVEL"] == "3"
    was_gc_enabled = gc.isenabled()
    gc.disable()  # each collection would rescan the import's many long-lived objects
    try:
        with filter_stderr() if is_quiet else nullcontext():
            import tensorflow as tf

            tf.get_logger().setLevel("ERROR")
            if join_cluster:  # must precede the first operation
                from qdup.runtime.strategy import get_strategy

                get_strategy()
            tf.function(lambda: tf.ones(1) + 1, jit_compile=True)()  # initializes devices and XLA
    except Exception as error:  # a broken installation raises ImportError, OpError and others
        raise QdupError(format_startup_error(f"{type(error).__name__}: {error}")) from error
    finally:
        if was_gc_enabled:
            gc.enable()


@functools.cache
def _log_cpu_fallback(backend: str) -> None:
    if cause := diagnose_cuda(backend):
        logger.info(f"Running on the CPU: {cause}. Set CUDA_VISIBLE_DEVICES=-1 to skip the GPU.")


def diagnose_cuda(backend: str) -> str | None:
    """Queries the NVIDIA driver to determine why `backend` found no GPU.

    TensorFlow's log is ambiguous: it has the same `cuInit` error on a machine without a GPU.

    Args:
        backend: `"tensorflow"` or `"jax"`.

    Returns:
        The cause and its remedy, or None if the machine has no GPU or the user has hidden it.
    """
    visible_devices = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible_devices in ("", "-1"):
        return None
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        if visible_devices is None and not NVIDIA_DEVICE.exists():
            return None
        return f"the NVIDIA driver failed to load ({error}); install it"
    if status := driver.cuInit(0):
        error_name = ctypes.c_char_p()
        driver.cuGetErrorName(status, ctypes.pointer(error_name))
        return (
            f"cuInit failed with status {status} ({(error_name.value or b'unknown').decode()}); "
            "check the driver with nvidia-smi"
        )
    requirement = "jax[cuda]" if backend == "jax" else "tensorflow[and-cuda]"
    return (
        f"the NVIDIA driver works, but {backend} can't use the GPU; install the CUDA libraries "
        f"with `pip install '{requirement}'`, or set TF_CPP_MIN_LOG_LEVEL=0 for the full log"
    )
