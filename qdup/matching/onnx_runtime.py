"""Runs ONNX graphs with one single-threaded call per core, which outperforms intra-op threads."""

import itertools
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout

import onnxruntime

PREFETCHED_BATCHES_PER_THREAD = 4
GPU_PROVIDER = "CUDAExecutionProvider"


def create_session(
    graph: bytes, provider: str = "CPUExecutionProvider"
) -> onnxruntime.InferenceSession:
    """Creates a single-threaded inference session.

    Args:
        graph: A serialized ONNX model. Unlike a path, bytes can't reference external data files.
        provider: The execution provider.

    Returns:
        The session.
    """
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4  # fatal only, because errors are also raised as exceptions
    return onnxruntime.InferenceSession(graph, options, [provider])


def has_gpu() -> bool:
    """Returns whether the installed ONNX Runtime is a build for CUDA."""
    return GPU_PROVIDER in onnxruntime.get_available_providers()


def create_gpu_session(graph: bytes) -> onnxruntime.InferenceSession | None:
    """Returns a CUDA session for `graph`, or None if no GPU is usable."""
    with redirect_stdout(sys.stderr):  # ONNX Runtime prints the cause of a fallback to the CPU
        onnxruntime.preload_dlls()  # finds the CUDA libraries that pip installed
        session = create_session(graph, GPU_PROVIDER)
    return session if GPU_PROVIDER in session.get_providers() else None


def map_in_parallel[T, R](function: Callable[[T], R], batches: Iterable[T]) -> Iterator[R]:
    """Applies `function` to `batches` in a thread pool with one thread per core.

    Args:
        function: A thread-safe function.
        batches: The inputs, which are consumed lazily in the caller's thread.

    Yields:
        The results, in input order.
    """
    batches = iter(batches)
    if len(first_batches := [*itertools.islice(batches, 2)]) < 2:  # a pool would only add latency
        yield from map(function, first_batches)
        return
    batches = itertools.chain(first_batches, batches)
    thread_count = os.process_cpu_count() or 1
    buffer_size = PREFETCHED_BATCHES_PER_THREAD * thread_count
    with ThreadPoolExecutor(thread_count) as executor:
        yield from executor.map(function, batches, buffersize=buffer_size)
