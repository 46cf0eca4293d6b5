"""The `qwarden` command: loads the commands, and turns failures into one line and a status."""

import atexit
import gc
import importlib
import logging
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, NoReturn

import typer

from qwarden.cli.terminal import printable
from qwarden.errors import QwardenError
from qwarden.progress import show_progress

# The modules of `cli.commands`, in the order of `--help`.
_COMMANDS = "scan watch adapt flows info train evaluate compare tune paths reproduce"

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"qwarden {version('qwarden')}")
        raise typer.Exit


@app.callback()
def root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """A network intrusion detector that learns by reinforcement learning."""


def main(arguments: list[str] | None = None) -> None:
    """Run one command, and exit: 0 when done, 1 on bad input or failure, 2 on wrong usage.

    Without `arguments` this is the whole process, so it also answers Ctrl-C and SIGTERM.
    """
    if arguments is not None:
        _run(arguments)
    # Importing makes many objects and little garbage, and Python would go through them all at exit.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    with _ending_on_signals():
        _run(sys.argv[1:])


def _run(arguments: list[str]) -> NoReturn:
    for name in _COMMANDS.split():
        importlib.import_module(f"qwarden.cli.commands.{name}")
    try:
        with _warnings_shown(), show_progress(), _output_flushed():
            app(arguments, prog_name="qwarden")
    except BrokenPipeError:
        pass  # whoever read the output has seen enough
    except (QwardenError, OSError, MemoryError) as error:
        print(f"error: {printable(_cause(error))}", file=sys.stderr)
    sys.exit(1)


def _cause(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return f"out of memory. {error}".strip()
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error)


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + printable(record.getMessage()), file=sys.stderr)


@contextmanager
def _warnings_shown() -> Iterator[None]:
    logger, handler = logging.getLogger("qwarden"), _Warnings()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


@contextmanager
def _output_flushed() -> Iterator[None]:
    """Left until Python exits, a failure to write would be reported in Python's words."""
    try:
        yield
    finally:
        try:
            sys.stdout.flush()
        except OSError as error:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise OSError(error.errno, error.strerror, "standard output") from None


@contextmanager
def _ending_on_signals() -> Iterator[None]:
    """Unwind, which removes scratch files, and then exit without waiting for other threads."""
    received: list[int] = []

    def interrupt(number: int, _: object) -> None:
        received.append(number)
        raise KeyboardInterrupt

    def try_again(lost: "sys.UnraisableHookArgs") -> None:
        """Python drops what a callback raises, and JAX has one on every garbage collection."""
        if lost.exc_type is KeyboardInterrupt and received:
            threading.Timer(0.02, os.kill, [os.getpid(), received[0]]).start()
        elif not received:
            sys.__unraisablehook__(lost)

    for number in signal.SIGINT, signal.SIGTERM:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, interrupt)
    sys.unraisablehook = try_again
    try:
        yield
    except BaseException:  # a library may have turned the interrupt into an error of its own
        if not received:
            raise
    try:
        gc.collect()  # closes the generators that were left halfway
    finally:
        os._exit(128 + received[0])
