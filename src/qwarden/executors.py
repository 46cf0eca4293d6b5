"""Where independent pieces of work run: on this machine's threads, or on a Dask cluster."""

import logging
import os
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from queue import Empty, SimpleQueue
from typing import Any, TypeVar, cast

from qwarden.errors import QwardenError
from qwarden.threads import WAKE_EVERY_S

log = logging.getLogger(__name__)

Value = TypeVar("Value")
Calls = Iterable[tuple[Any, ...]]

_PATIENCE_S = 10.0
_NEEDS_DASK = "--cluster needs Dask: pip install 'qwarden[cluster]'"


class Executor(ABC):
    @abstractmethod
    def map(self, function: Callable[..., Value], calls: Calls) -> Iterator[Value]:
        """`function(*call)` for each call, in order. A call may be run again if its worker dies."""

    def share(self, value: Value) -> Value:
        """A stand-in for a large argument of many calls, so that a worker gets it only once."""
        return value

    def cores_each(self, calls: int) -> int:
        """Threads that each of so many calls may use; 0 leaves it to the libraries."""
        return 0


class Local(Executor):
    """Threads are enough, since XGBoost, XLA, Polars and the kernels all release the GIL."""

    def __init__(self, threads: int = 1) -> None:
        self.threads = threads

    def cores_each(self, calls: int) -> int:
        side_by_side = min(self.threads, calls)
        return max(cores() // side_by_side, 1) if side_by_side > 1 else 0

    def map(self, function: Callable[..., Value], calls: Calls) -> Iterator[Value]:
        if self.threads == 1:
            yield from (function(*call) for call in calls)
            return
        pool = ThreadPoolExecutor(self.threads)
        try:
            futures = (pool.submit(function, *call) for call in calls)
            yield from _in_order(futures, lambda: 2 * self.threads, _awaited)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


class Cluster(Executor):
    """The scheduler holds every call and shared value, so the death of a worker loses nothing."""

    def __init__(self, client: Any) -> None:
        self.client = client
        self._warned: set[str] = set()
        self.uses_tls: bool = client.scheduler.address.startswith(("tls:", "wss:"))

    def share(self, value: Value) -> Value:
        from distributed.protocol.pickle import dumps, loads

        # Not `scatter`: that leaves the only copies on the workers.
        return cast(Value, self.client.submit(loads, dumps(value), pure=False))

    def map(self, function: Callable[..., Value], calls: Calls) -> Iterator[Value]:
        futures = (self.client.submit(_on_worker, function, *call, pure=False) for call in calls)
        return _in_order(futures, lambda: 4 * sum(self.client.nthreads().values()), self._result)

    def _result(self, future: Any) -> Any:
        value, warnings = future.result()
        for warning in warnings:
            if warning not in self._warned:
                self._warned.add(warning)
                log.warning(warning)
        return value


def cores() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def executor_for(cluster: str | None, threads: int = 1) -> Iterator[Executor]:
    """The Dask cluster whose scheduler is at this address, or else so many local threads."""
    if cluster is None:
        yield Local(threads)
        return
    try:
        import dask.config
        from distributed import Client
    except ImportError:
        raise QwardenError(_NEEDS_DASK) from None
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
        try:
            client = Client(cluster, timeout=_PATIENCE_S, set_as_default=False)
        except (OSError, RuntimeError, TypeError, ValueError) as error:
            cause = str(error).partition("\n")[0]
            raise QwardenError(f"{cluster}: cannot reach a Dask scheduler ({cause})") from None
        with client, _explaining(cluster, client):
            if not client.nthreads():
                log.warning(f"{cluster} has no worker yet; waiting for `dask worker {cluster}`")
                client.wait_for_workers(1)
            yield Cluster(client)


@contextmanager
def _explaining(address: str, client: Any) -> Iterator[None]:
    """A lost scheduler shows as one of many errors, according to the call that meets it."""
    from distributed import CancelledError, KilledWorker
    from distributed.comm.core import CommClosedError

    try:
        yield
    except KilledWorker:
        cause = "one task killed every worker that took it; they may lack memory"
        raise QwardenError(f"{address}: {cause}") from None
    except Exception as error:
        if client.status == "running" and not isinstance(error, CancelledError | CommClosedError):
            raise
        raise QwardenError(f"{address}: the connection to the scheduler was lost") from None


def _awaited(future: Future[Value]) -> Value:
    """Under Polars' signal handler, Ctrl-C does not end a wait that has no timeout."""
    while not future.done():
        wait([future], WAKE_EVERY_S)
    return future.result()


def _in_order(
    futures: Iterator[Any], room: Callable[[], int], result: Callable[[Any], Value]
) -> Iterator[Value]:
    """Draw only a few futures ahead, so that memory does not grow with the number of calls."""
    pending: deque[Any] = deque()
    for future in futures:
        pending.append(future)
        if len(pending) >= room():
            yield result(pending.popleft())
    while pending:
        yield result(pending.popleft())


class _Mailbox(logging.Handler):
    """A worker's warnings, which travel back with the next result to be shown to the user."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self._messages: SimpleQueue[str] = SimpleQueue()

    def emit(self, record: logging.LogRecord) -> None:
        if record.name != log.name:
            self._messages.put(record.getMessage())

    def drain(self) -> Iterator[str]:
        try:
            while True:
                yield self._messages.get_nowait()
        except Empty:
            return


@cache
def _mailbox() -> _Mailbox:
    logging.getLogger("qwarden").addHandler(mailbox := _Mailbox())
    return mailbox


def _on_worker(function: Callable[..., Value], *call: Any) -> tuple[Value, list[str]]:
    mailbox = _mailbox()
    return function(*call), list(mailbox.drain())
