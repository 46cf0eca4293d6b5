"""From a file's first bytes to the container of its rows."""

from qwarden.errors import QwardenError
from qwarden.files import Input
from qwarden.tables.containers.delimited import Delimited
from qwarden.tables.containers.frames import Frames
from qwarden.tables.containers.jsonlines import JsonLines
from qwarden.tables.containers.layout import find_layout
from qwarden.tables.containers.lines import head_lines
from qwarden.tables.containers.rows import Rows

_NFDUMP = "nfdump's binary format; convert it with: nfdump -r FILE -o csv > flows.csv"
_UTF16 = "UTF-16 text; save it as UTF-8"
_WAYS_OUT = {
    b"\x0c\xa5": _NFDUMP,
    b"\xa5\x0c": _NFDUMP,
    b"\xff\xfe": _UTF16,
    b"\xfe\xff": _UTF16,
    b"PK\x03\x04": "a zip archive or a workbook; unpack it, or save the sheet as CSV",
    b"\xd0\xcf\x11\xe0": "a workbook; save the sheet as CSV",
    b"BZh": "compressed with bzip2; unpack it, or use gzip or zstd",
    b"\xfd7zXZ": "compressed with xz; unpack it, or use gzip or zstd",
}


def refuse_other_formats(name: str, start: bytes) -> None:
    """Say what to do with a file that is often mistaken for one that can be read."""
    for magic, way_out in _WAYS_OUT.items():
        if start.startswith(magic):
            raise QwardenError(f"{name}: this is {way_out}")


def open_rows(source: Input) -> Rows:
    start = source.head(512)
    if start.startswith(b"PAR1"):
        return Frames.parquet(source)
    refuse_other_formats(source.name, start)
    if b"\0" not in start:
        head = head_lines(source)
        first = next(filter(None, map(str.strip, head)), None)
        if first is None:
            raise QwardenError(f"{source.name}: it is empty")
        if first.startswith("{") or sum(line.startswith('{"') for line in head) > len(head) / 2:
            return JsonLines(source, head)
        if first == "[" or first.startswith("[{"):
            raise QwardenError(f"{source.name}: a JSON array; convert it with: jq -c '.[]'")
        if layout := find_layout(head):
            return Delimited(source, layout, head)
    raise QwardenError(f"{source.name}: not a capture, a flow log or a table")
