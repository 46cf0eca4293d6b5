"""Progress on standard error. The library is silent unless `show_progress` turns it on."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Report = Callable[[float], None]

_LOG_EVERY_S = 10.0
_shown = ContextVar("shown", default=False)


@contextmanager
def show_progress(shown: bool = True) -> Iterator[None]:
    """Show, or hide, the progress of the work inside the block."""
    token = _shown.set(shown)
    try:
        yield
    finally:
        _shown.reset(token)


@contextmanager
def progress(title: str, total: float | None) -> Iterator[Report]:
    """Give a function to call with how much of `total` is done. Only the outermost task shows."""
    if not _shown.get():
        yield lambda done: None
        return
    display = _bar if sys.stderr.isatty() else _lines
    with show_progress(False), display(title, total) as report:
        yield report


@contextmanager
def _bar(title: str, total: float | None) -> Iterator[Report]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bars:
        task = bars.add_task(escape(title), total=total)
        yield lambda done: bars.update(task, completed=done)


@contextmanager
def _lines(title: str, total: float | None) -> Iterator[Report]:
    last_line = time.monotonic()

    def report(done: float) -> None:
        nonlocal last_line
        if time.monotonic() - last_line >= _LOG_EVERY_S:
            last_line = time.monotonic()
            amount = f"{done / total:.0%}" if total else f"{done:,.0f}"
            print(f"{title}: {amount}", file=sys.stderr)

    yield report
