"""`qwarden reproduce`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from qwarden.cli.app import app
from qwarden.cli.options import JsonOption
from qwarden.cli.terminal import print_json, print_table, printable


@app.command()
def reproduce(
    study: Annotated[str | None, typer.Argument(help="Leave out to list the studies.")] = None,
    data: Annotated[
        Path, typer.Option(metavar="DIR", help="Folder that holds the public data.")
    ] = Path(),
    quick: Annotated[bool, typer.Option("--quick", help="A short, rough run.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Run a paper's experiment, and set our figures beside its own."""
    from qwarden.studies import catalog

    if study is None:
        if as_json:
            print_json({"studies": catalog.STUDIES})
        else:
            print_table(["Study", "What it runs"], catalog.STUDIES.items())
        return
    tables = catalog.reproduce(study, data, quick=quick)
    if as_json:
        print_json({"study": study, "tables": [asdict(table) for table in tables]})
        return
    for table in tables:
        print_table(table.header, table.rows, table.title)
        print(printable(table.note), end="\n\n")
