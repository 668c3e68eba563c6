"""Run one function over many inputs: here, in a pool of processes, or on a Dask cluster."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent import futures
from contextlib import closing, suppress
from typing import Any, TypeVar

from harness.core.errors import HarnessError, brief

A = TypeVar("A")
R = TypeVar("R")


def spread(
    work: Callable[[A, Any], R],
    inputs: Sequence[A],
    shared: Any,
    workers: int | None = None,
    cluster: str | None = None,
) -> Generator[tuple[A, R | HarnessError], None, None]:
    """Each input with `work(input, shared)`, or the HarnessError that it raised, as they finish."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    workers = min(workers or cores, len(inputs))
    if cluster and inputs:
        yield from _on_dask(work, inputs, shared, cluster)
    elif workers > 1:
        yield from _in_pool(work, inputs, shared, workers)
    else:
        yield from ((each, _attempt(work, each, shared)) for each in inputs)


def _attempt(work: Callable[[A, Any], R], each: A, shared: Any) -> R | HarnessError:
    try:
        return work(each, shared)
    except HarnessError as error:
        return error


def _follow_parent(lifeline: Any) -> None:
    """A worker leaves Ctrl-C to its parent, and ends when the parent does, even by kill -9."""

    def watch() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv()
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _in_pool(work: Callable[[A, Any], R], inputs: Sequence[A], shared: Any, workers: int) -> Iterator[Any]:
    context = multiprocessing.get_context("spawn")
    theirs, ours = context.Pipe(duplex=False)
    with futures.ProcessPoolExecutor(workers, context, _follow_parent, (theirs,)) as pool, closing(ours):
        pending = {pool.submit(_attempt, work, each, shared): each for each in inputs}
        for future in futures.as_completed(pending):
            try:
                yield pending.pop(future), future.result()
            except futures.BrokenExecutor as error:
                raise HarnessError("a worker died, perhaps for lack of memory. Repeat the command to go on") from error


def _on_dask(work: Callable[[A, Any], R], inputs: Sequence[A], shared: Any, address: str) -> Iterator[Any]:
    import distributed

    try:
        client = distributed.Client(address, timeout=20, set_as_default=False)
    except (OSError, ValueError) as error:
        raise HarnessError(f"no Dask scheduler at {address}: {brief(error)}") from error
    with client:
        # As a task's result, unlike scattered data, this is made again when its worker dies.
        remote = client.submit(lambda value: value, shared, pure=False)
        pending = {client.submit(_attempt, work, each, remote, pure=False): each for each in inputs}
        for future in distributed.as_completed(list(pending), loop=client.loop):
            try:
                result = future.result()
            except Exception as error:
                result = HarnessError(f"the cluster failed: {type(error).__name__}: {brief(error)}")
            yield pending.pop(future), result
            future.release()
