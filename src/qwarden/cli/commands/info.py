"""`qwarden info`."""

from collections import defaultdict
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from qwarden.cli.app import app
from qwarden.cli.options import (
    BenignOption,
    FormatOption,
    InputsArgument,
    JsonOption,
    LabelOption,
    LabelsOption,
    MergeOption,
)
from qwarden.cli.terminal import print_json, print_table, printable

if TYPE_CHECKING:
    from qwarden.pipeline.info import InputInfo

_MOST_CLASSES = 60


@app.command()
def info(
    inputs: InputsArgument,
    input_format: FormatOption = None,
    label: LabelOption = None,
    benign: BenignOption = None,
    labels: LabelsOption = None,
    merge: MergeOption = False,
    as_json: JsonOption = False,
) -> None:
    """Describe a model, or what an input holds: its classes, duplicates and leaks."""
    from qwarden.pipeline.info import describe_inputs, describe_model, is_model
    from qwarden.tables.options import ReadOptions

    if len(inputs) == 1 and is_model(inputs[0]):
        (print_json if as_json else _print_facts)(describe_model(inputs[0]))
        return
    described = describe_inputs(inputs, ReadOptions(input_format, label, benign, labels, merge))
    if as_json:
        print_json({"inputs": [asdict(one) for one in described]})
        return
    for one in described:
        _print_input(one)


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
        print(f"{name.replace('_', ' '):{width}}  {printable(_shown(value))}")


def _shown(value: Any) -> str:
    match value:
        case dict():
            return ", ".join(f"{name}: {_shown(inner)}" for name, inner in value.items())
        case list() | tuple():
            return ", ".join(map(_shown, value))
        case float():
            return f"{value:g}"
        case int() if not isinstance(value, bool):
            return f"{value:,}"
    return str(value)
