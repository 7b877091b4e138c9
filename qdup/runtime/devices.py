"""Describes the hardware and the software versions, on the TensorFlow and JAX backends."""

import os
import platform
import re
from pathlib import Path
from typing import NamedTuple

import keras

from qdup.runtime.cluster import get_worker
from qdup.version import VERSION

MIN_BFLOAT16_CAPABILITY = 8  # Ampere


class Gpu(NamedTuple):
    """A GPU's product name, and the major version of its CUDA compute capability."""

    name: str
    capability: int


def is_tensorflow_backend() -> bool:
    """Returns whether Keras runs on TensorFlow."""
    return keras.backend.backend() == "tensorflow"


def list_gpus() -> list[Gpu]:
    """Returns this process's usable GPUs."""
    if is_tensorflow_backend():
        import tensorflow as tf

        gpus = tf.config.get_visible_devices("GPU")
        return [
            Gpu(details.get("device_name", "unknown"), details.get("compute_capability", [0])[0])
            for details in map(tf.config.experimental.get_device_details, gpus)
        ]
    import jax

    return [
        Gpu(device.device_kind, int(float(getattr(device, "compute_capability", 0))))
        for device in jax.devices()[:1]  # JAX trains on its default device alone
        if device.platform == "gpu"
    ]


def has_gpu() -> bool:
    """Returns whether the backend can use a GPU."""
    return bool(list_gpus())


def has_fast_bfloat16() -> bool:
    """Returns whether the training device has native bfloat16 instructions."""
    if gpus := list_gpus():
        return min(gpu.capability for gpu in gpus) >= MIN_BFLOAT16_CAPABILITY
    return "avx512_bf16" in _read_cpu_info()


def describe_device() -> str:
    """Returns the type and name of the training device, as in `"CPU: AMD EPYC, 2 cores"`."""
    worker_count = get_worker().worker_count
    suffix = f", on each of {worker_count} workers" if worker_count > 1 else ""
    if gpus := list_gpus():
        return f"GPU: {', '.join(gpu.name for gpu in gpus)}{suffix}"
    match = re.search(r"^model name\s*: (.+)", _read_cpu_info(), re.MULTILINE)
    core_count = getattr(os, "process_cpu_count", os.cpu_count)()  # new in Python 3.13
    return f"CPU: {match[1] if match else platform.machine()}, {core_count} cores{suffix}"


def get_versions() -> dict[str, str]:
    """Returns the versions of the software that a run's metrics depend on, by name."""
    backend = keras.backend.backend()
    return {
        "qdup": VERSION,
        "python": platform.python_version(),
        **{name: __import__(name).__version__ for name in (backend, "keras", "numpy")},
    }


def _read_cpu_info() -> str:
    path = Path("/proc/cpuinfo")
    return path.read_text() if path.exists() else ""
