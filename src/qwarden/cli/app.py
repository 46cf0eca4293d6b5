"""The `qwarden` command: finds the commands, and turns failures into one line and a status."""

import gc
import importlib
import logging
import pkgutil
import sys
from typing import Annotated

import typer

from qwarden.cli import commands
from qwarden.cli.terminal import printable
from qwarden.errors import QwardenError
from qwarden.progress import show_progress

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


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + printable(record.getMessage()), file=sys.stderr)


def main(arguments: list[str] | None = None) -> None:
    """Run one command, and exit: 0 when done, 1 on bad input or failure, 2 on wrong usage."""
    gc.set_threshold(50_000)  # importing makes many objects and little garbage
    for module in pkgutil.iter_modules(commands.__path__):
        importlib.import_module(f"{commands.__name__}.{module.name}")
    logger, handler = logging.getLogger("qwarden"), _Warnings()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        with show_progress():
            app(arguments, prog_name="qwarden")
    except (QwardenError, OSError) as error:
        print(f"error: {printable(_cause(error))}", file=sys.stderr)
        sys.exit(1)
    finally:
        logger.removeHandler(handler)


def _cause(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error)
