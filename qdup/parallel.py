"""Spreads pure-Python work on many texts over the cores."""

import itertools
import signal
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

MIN_ITEMS_PER_PROCESS = 20_000  # fewer take less time than starting the process
ITEMS_PER_TASK = 4096


def map_chunks[T, R](
    function: Callable[[Sequence[T]], Iterable[R]], items: Sequence[T]
) -> Iterator[R]:
    """Applies `function` to chunks of `items`, in one process per core if there are many.

    Args:
        function: Maps items to one result each. It must be picklable.
        items: The inputs.

    Returns:
        The results, in input order.
    """
    if len(items) < 2 * MIN_ITEMS_PER_PROCESS:
        return iter(function(items))
    import joblib  # unlike `multiprocessing`, its workers don't run the caller's script again

    process_count = min(joblib.cpu_count(), len(items) // MIN_ITEMS_PER_PROCESS)
    tasks = (
        joblib.delayed(_apply_eagerly)(function, items[start : start + ITEMS_PER_TASK])
        for start in range(0, len(items), ITEMS_PER_TASK)
    )
    parallel = joblib.Parallel(process_count, return_as="generator", max_nbytes=None)
    with _ignore_interrupts():  # the workers inherit this, so only the caller handles Ctrl-C
        results = parallel(tasks)
    return itertools.chain.from_iterable(results)


@contextmanager
def _ignore_interrupts() -> Iterator[None]:
    with ExitStack() as stack:
        with suppress(ValueError):  # only the main thread can set a handler
            previous_handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
            stack.callback(signal.signal, signal.SIGINT, previous_handler)
        yield


def _apply_eagerly[T, R](
    function: Callable[[Sequence[T]], Iterable[R]], items: Sequence[T]
) -> list[R]:
    return list(function(items))
