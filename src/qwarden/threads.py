"""Running one stage of a stream on a thread of its own."""

import queue
import threading
from collections.abc import Generator, Iterable
from contextlib import closing
from typing import Any, TypeVar

Item = TypeVar("Item")

WAKE_EVERY_S = 0.2  # Ctrl-C may reach another thread, and is acted on only when this one wakes


def ahead(items: Iterable[Item], depth: int = 3) -> Generator[Item, None, None]:
    """The same items and errors in the same order, made up to `depth` before they are wanted."""
    with closing(ahead_or_none(((item,) for item in items), depth, WAKE_EVERY_S)) as boxed:
        yield from (box[0] for box in boxed if box)


def ahead_or_none(
    items: Iterable[Item], depth: int, patience_s: float
) -> Generator[Item | None, None, None]:
    """The same, with a None whenever no item has come for `patience_s`."""
    made: queue.SimpleQueue[tuple[Any, BaseException | None]] = queue.SimpleQueue()
    room, abandoned = threading.Semaphore(depth - 1), threading.Event()

    def produce() -> None:
        try:
            for item in items:
                made.put((item, None))
                room.acquire()
                if abandoned.is_set():
                    return
            made.put((None, StopIteration()))
        except BaseException as error:
            made.put((None, error))

    threading.Thread(target=produce, daemon=True).start()
    try:
        while True:
            try:
                item, ending = made.get(timeout=patience_s)
                room.release()
            except queue.Empty:
                item = ending = None
            if isinstance(ending, StopIteration):
                return
            if ending:
                raise ending
            yield item
    finally:
        abandoned.set()
        room.release()
