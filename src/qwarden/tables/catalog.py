"""Every known format, and how a file's content tells which it is."""

import re
from collections.abc import Sequence

from qwarden.errors import QwardenError
from qwarden.tables import generic
from qwarden.tables.containers.delimited import Delimited
from qwarden.tables.containers.rows import Rows
from qwarden.tables.logs import argus, eve, flow_file, nfdump, zeek
from qwarden.tables.names import key, listed
from qwarden.tables.schema import Schema
from qwarden.tables.sets import cic, kdd, litnet, netflow, unsw

# The first that fits wins, so a release comes before the plain output of its tool.
SCHEMAS = (
    kdd.KDD99,
    kdd.NSL_KDD,
    cic.CIC_IDS2017_CORRECTED,
    cic.CIC_DDOS2019,
    cic.CSE_CIC_IDS2018,
    cic.CIC_IDS2017,
    cic.CICFLOWMETER,
    litnet.LITNET,
    unsw.UNSW_NB15,
    netflow.NETFLOW_V2,
    zeek.CONN,
    zeek.DNS,
    eve.EVE,
    argus.ARGUS,
    nfdump.NFDUMP,
    nfdump.NEWER_NFDUMP,
    flow_file.FLOW_FILE,
)
FORMATS = (*dict.fromkeys(schema.name for schema in SCHEMAS), generic.NAME)


class OtherZeekLogError(QwardenError):
    """One of the many logs beside conn.log. Among other inputs, it is passed over."""


def recognise(
    rows: Rows, wanted: str | None = None, *, labelled: bool = False
) -> tuple[Schema | None, list[str]]:
    """The schema, or None for any other table, and the canonical name of each column.

    `labelled` says that the user named a label column, and so means this table, whatever it is.
    """
    assert rows.header is not None
    candidates = [schema for schema in SCHEMAS if wanted in (None, schema.name)]
    written = set(map(key, rows.header))
    for schema in candidates:
        if not written.issuperset(map(key, schema.spelt_with)):
            continue
        names = [schema.canonical(name) for name in rows.header]
        if set(schema.signature) <= set(names) and (wanted or schema.is_marked(names, rows.sample)):
            return schema, names
    if isinstance(rows, Delimited):
        for schema in candidates:
            # One odd cell in the first row should not hide what the file is.
            firsts = [rows.header, *rows.sample[: 3 if _is_data(rows.header) else 0]]
            layout = next(filter(None, map(schema.layout_of, firsts)), None)
            if layout and (wanted or schema.is_marked(layout, firsts)):
                rows.take_header_as_row()
                return schema, list(layout)
    if wanted and candidates:
        needs = listed(candidates[0].spelt_with or candidates[0].signature)
        raise QwardenError(f"{rows.name}: not {candidates[0].title}, whose columns include {needs}")
    if not (wanted or labelled) and _is_from_zeek(rows, written):
        raise OtherZeekLogError(f"{rows.name}: this Zeek log holds no flows; give its conn.log")
    if _is_data(rows.header):
        cause = f"its {len(rows.header)} columns fit no known data set; add a row of column names"
        raise QwardenError(f"{rows.name}: the table has no header, and {cause}")
    return None, generic.column_names(rows.header)


def _is_from_zeek(rows: Rows, columns: set[str]) -> bool:
    if isinstance(rows, Delimited):
        return rows.layout.comment == "#"
    return "ts" in columns and not columns.isdisjoint({"idorigh", "path", "fuid", "uids", "peer"})


def _is_data(cells: Sequence[str]) -> bool:
    """Columns may be named 0, 1, 2, ..., but not by any other numbers."""
    numbers = [cell for cell in cells if re.fullmatch(r"-?\d[\d.,]*([eE][+-]?\d+)?", cell)]
    counting = [str(number) for number in range(len(numbers) + 1)]
    return len(numbers) > len(cells) / 3 and numbers not in (counting[:-1], counting[1:])
