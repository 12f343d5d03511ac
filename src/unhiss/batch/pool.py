"""Calls one function on many items in parallel, and outlives workers that die."""

import contextlib
import dataclasses
import functools
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import weakref
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import (
    FIRST_COMPLETED,
    BrokenExecutor,
    Executor,
    Future,
    ProcessPoolExecutor,
    ThreadPoolExecutor,
    wait,
)
from multiprocessing import connection
from typing import Any

import cloudpickle

from unhiss.base.threads import check_jobs, usable_cores
from unhiss.errors import InputError

Submit = Callable[[list[Any]], Future[list[Any]]]

# An executor doesn't tell its size. This keeps a large cluster busy and a scheduler's queue short.
_ASSUMED_WORKERS = 128
_TASKS_PER_WORKER = 2
_MOST_ON_WINDOWS = 61  # processes in one pool
_function_of_this_worker: Callable[[Any], Any]


@dataclasses.dataclass(frozen=True)
class Failed:
    """Stands in for the result of an item that raised, or that killed its worker."""

    reason: str


def run_each[Item, Result](
    function: Callable[[Item], Result],
    items: Sequence[Item],
    *,
    jobs: int | None = None,
    executor: Executor | None = None,
    share: Callable[[Item], float] = lambda item: 1,
) -> Generator[tuple[Item, Result | Failed]]:
    """Yield each item with its result, as they finish. Closing the generator stops the work.

    Without an `executor`, `jobs` processes are started: by default one for each core, and for 1 none.
    At most twice `jobs` tasks are in flight. Quick items travel together: `share` says how much of a
    task each fills. An item whose worker died is tried again, so `function` must be safe to repeat.
    """
    check_jobs(jobs)
    workers = (jobs or _ASSUMED_WORKERS) if executor else min(jobs or usable_cores(), len(items))
    if sys.platform == "win32" and not executor:
        workers = min(workers, _MOST_ON_WINDOWS)
    if workers <= 1 and not executor:
        yield from ((item, _call(function, item)) for item in items)
        return
    start = functools.partial(_borrow, executor) if executor else functools.partial(_processes, workers)
    tasks, in_flight = _group(items, share, workers), _TASKS_PER_WORKER * workers
    # A death fails every task in flight. Those get a second try side by side, then a last one alone.
    for most, is_last in ((in_flight, False), (in_flight, False), (1, True)):
        lost: deque[list[Item]] = deque()
        while tasks:
            with start(function) as submit:
                for task, outcome in _drain(submit, tasks, most):
                    if isinstance(outcome, list):
                        yield from zip(task, outcome, strict=True)
                    elif is_last:
                        yield task[0], outcome
                    else:
                        lost.extend([item] for item in task)
        tasks = lost


def _group[Item](items: Sequence[Item], share: Callable[[Item], float], workers: int) -> deque[list[Item]]:
    """Tasks get smaller towards the end, so that the workers finish together."""
    tasks: deque[list[Item]] = deque()
    filled = 1.0
    for place, item in enumerate(items):
        size = max(share(item), 2 * _TASKS_PER_WORKER * workers / (len(items) - place))
        if filled + size > 1:
            tasks.append([])
            filled = 0
        tasks[-1].append(item)
        filled += size
    return tasks


def _drain(submit: Submit, tasks: deque[list[Any]], most: int) -> Iterator[tuple[list[Any], Any]]:
    """Run `tasks` until none is left or the pool breaks."""
    flying: dict[Future[list[Any]], list[Any]] = {}
    while True:
        with contextlib.suppress(BrokenExecutor):
            while tasks and len(flying) < most:
                future = submit(tasks[0])
                flying[future] = tasks.popleft()
        if not flying:
            return
        for future in wait(flying, return_when=FIRST_COMPLETED).done:
            try:
                outcome: Any = future.result()
            except BrokenExecutor:
                outcome = Failed("its worker process crashed or was killed")
            except Exception as error:
                outcome = _failure(error)
            yield flying.pop(future), outcome


@contextlib.contextmanager
def _borrow(executor: Executor, function: Callable[[Any], Any]) -> Iterator[Submit]:
    futures: weakref.WeakSet[Future[list[Any]]] = weakref.WeakSet()

    def submit(task: list[Any]) -> Future[list[Any]]:
        try:
            # In a partial, because Dask would search plain arguments for task graphs.
            futures.add(future := executor.submit(functools.partial(_call_each, task, function)))
        except Exception as error:  # it isn't ours to replace
            raise InputError(f"the executor has stopped taking work: {_failure(error).reason}") from error
        return future

    try:
        yield submit
    finally:
        for future in list(futures):
            future.cancel()


@contextlib.contextmanager
def _processes(workers: int, function: Callable[[Any], Any]) -> Iterator[Submit]:
    if multiprocessing.current_process().daemon:  # a worker of another pool may have no children
        with ThreadPoolExecutor(workers) as threads, _borrow(threads, function) as submit:
            yield submit
        return
    # Forked workers start with the kernels loaded, and need no `__main__` guard. Only Linux forks safely.
    is_forked = sys.platform == "linux"
    context = multiprocessing.get_context("fork" if is_forked else "spawn")
    stop_signal, stop = context.Pipe(duplex=False)
    given = function if is_forked else cloudpickle.dumps(function)  # unlike pickle, it takes a lambda
    with (
        stop_signal,
        stop,
        ProcessPoolExecutor(workers, context, _start_worker, (given, stop_signal)) as pool,
    ):
        try:
            yield lambda task: pool.submit(_call_each, task)
        except BaseException:
            stop.send(None)
            raise


def _start_worker(function: Any, stop_signal: Any) -> None:
    global _function_of_this_worker
    _function_of_this_worker = pickle.loads(function) if isinstance(function, bytes) else function
    # Ctrl-C reaches the whole process group, and is the parent's to handle.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    sys.stderr = sys.__stderr__  # a progress bar's stand-in may have been forked with its lock held
    threading.Thread(target=_die_when_told, args=(stop_signal,), daemon=True).start()


def _die_when_told(stop_signal: Any) -> None:
    """Or when the parent dies."""
    if parent := multiprocessing.parent_process():
        connection.wait([parent.sentinel, stop_signal])
        os._exit(1)


def _call_each(task: list[Any], function: Callable[[Any], Any] | None = None) -> list[Any]:
    return [_call(function or _function_of_this_worker, item) for item in task]


def _call[Item, Result](function: Callable[[Item], Result], item: Item) -> Result | Failed:
    try:
        return function(item)
    except Exception as error:
        return _failure(error)


def _failure(error: BaseException) -> Failed:
    text = " ".join(str(error).splitlines())
    return Failed(text if isinstance(error, InputError) else f"{type(error).__name__}: {text}")
