"""`qwarden info`."""

from collections import defaultdict
from dataclasses import asdict
from shutil import get_terminal_size
from textwrap import fill
from typing import TYPE_CHECKING, Any

from qwarden.cli.app import app
from qwarden.cli.options import InputsArgument, JsonOption
from qwarden.cli.reading import FILES, FLOWS, LABELS, reads
from qwarden.cli.terminal import print_json, print_table, printable

if TYPE_CHECKING:
    from qwarden.pipeline.info import InputInfo
    from qwarden.tables.options import ReadOptions

_MOST_CLASSES = 60


@app.command()
@reads(*FILES, *LABELS, *FLOWS)
def info(
    inputs: InputsArgument,
    as_json: JsonOption = False,
    *,
    options: "ReadOptions",
) -> None:
    """Describe a model, or an input's classes, duplicates and leaks.

    `qwarden info bundled` describes the bundled detector.
    """
    from qwarden.pipeline.info import describe_inputs, describe_model, is_model

    if len(inputs) == 1 and is_model(inputs[0]):
        (print_json if as_json else _print_model)(describe_model(inputs[0]))
        return
    described = describe_inputs(inputs, options)
    if as_json:
        print_json({"inputs": [asdict(one) for one in described]})
        return
    for one in described:
        _print_input(one)


def _print_model(facts: dict[str, Any]) -> None:
    from qwarden.detectors.unsupervised import largest_parts

    components = facts.pop("components", None)
    _print_facts({name: fact for name, fact in facts.items() if fact is not None})
    if components:
        rows = [
            (number, f"{one['share']:.1%}", largest_parts(one["columns"]))
            for number, one in enumerate(components, 1)
        ]
        print()
        print_table(["Component", "Variance", "Made of, by squared loading"], rows)


def _print_input(described: "InputInfo") -> None:
    from qwarden.tables.names import listed

    share = described.duplicates / described.rows
    _print_facts(
        {
            "format": [
                f"{name} ({n} files)" if n > 1 else name for name, n in described.formats.items()
            ],
            "extractor": described.extractor,
            "rows": described.rows,
            "unlabelled": described.unlabelled,
            "duplicates": f"{described.duplicates:,} ({share:.1%})",
            "conflicts": f"{described.conflicts:,} distinct rows have more than one label",
            "features": len(described.features),
            "skipped": described.skipped or "nothing",
        }
    )
    classes = [
        (one.label, one.family, f"{one.rows:,}", listed(one.spellings, most=3))
        for one in described.classes
    ]
    if len(classes) > _MOST_CLASSES:
        classes[_MOST_CLASSES:] = [(f"and {len(classes) - _MOST_CLASSES:,} more", "", "", "")]
    by_reason = defaultdict(list)
    for column, reason in described.left_out.items():
        by_reason[reason].append(column)
    giveaways = [
        (one.column, f"{one.accuracy:.1%}", "a feature" if one.is_feature else "left out")
        for one in described.giveaways
    ]
    for header, rows in (
        (("Class", "Family", "Rows", "Written as"), classes),
        (("Left out", "Why"), [(listed(names, most=6), why) for why, names in by_reason.items()]),
        (("Nearly gives the label", "Balanced accuracy", "It is"), giveaways),
    ):
        if rows:
            print()
            print_table(header, rows)
    print()


def _print_facts(facts: dict[str, Any]) -> None:
    width = max(map(len, facts))
    for name, value in facts.items():
        line = f"{name.replace('_', ' '):{width}}  {printable(_shown(value))}"
        print(fill(line, get_terminal_size().columns, subsequent_indent=" " * (width + 2)))


def _shown(value: Any) -> str:
    match value:
        case dict():
            return ", ".join(f"{name}: {_shown(inner)}" for name, inner in value.items())
        case list() | tuple():
            return ", ".join(map(_shown, value))
        case bool():
            return str(value).lower()
        case float():
            return f"{value:g}"
        case int():
            return f"{value:,}"
    return str(value)
