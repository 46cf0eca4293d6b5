"""Running one stage of a stream on a thread of its own."""

import queue
import threading
from collections.abc import Generator, Iterable
from contextlib import suppress
from typing import Any, TypeVar

Item = TypeVar("Item")


def ahead(items: Iterable[Item], depth: int = 2) -> Generator[Item, None, None]:
    """The same items and errors in the same order, made up to `depth` before they are wanted."""
    made: queue.Queue[tuple[Any, BaseException | None]] = queue.Queue(depth)
    abandoned = threading.Event()

    def produce() -> None:
        try:
            for item in items:
                made.put((item, None))
                if abandoned.is_set():
                    return
            made.put((None, StopIteration()))
        except BaseException as error:
            made.put((None, error))

    threading.Thread(target=produce, daemon=True).start()
    try:
        while (message := made.get())[1] is None:
            yield message[0]
        if not isinstance(message[1], StopIteration):
            raise message[1]
    finally:
        abandoned.set()
        with suppress(queue.Empty):  # make room for the producer's last item
            while True:
                made.get_nowait()
