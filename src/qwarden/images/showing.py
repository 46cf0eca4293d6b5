"""A session for people: its first image as a picture, and a packet in words."""

import base64
import struct
import zlib
from collections.abc import Collection

import numpy as np

from qwarden.capture.packets import ICMP, ICMPV6, SCTP, TCP, UDP
from qwarden.flows.record import FLAG_NAMES
from qwarden.images.layout import FRAGMENT, LENGTH, PROTOCOL, SIDE, TCP_FLAGS, Bytes
from qwarden.images.sessions import Images

_PROTOCOLS = {ICMP: "ICMP", TCP: "TCP", UDP: "UDP", ICMPV6: "ICMPv6", SCTP: "SCTP"}
_MARKED_TINT, _BLANK_SHADE = (1.0, 0.45, 0.3), 232


def picture(headers: bytes, marked: Collection[int] = (), *, masked: bool = True) -> str:
    """A `data:` URI of a 54 x 54 PNG, to be enlarged with `image-rendering: pixelated`.

    It shows the image that holds the first of the `marked` packets, which are tinted.
    """
    top = next(iter(marked), 0) // SIDE * SIDE
    rows = Images.of([headers], masked=masked).rows[top : top + SIDE]
    shades = 255 * np.sqrt(rows / 255)  # flags and lengths are small numbers
    is_marked = np.isin(top + np.arange(len(rows)), list(marked))
    colours = np.repeat(shades[..., None], 3, axis=-1)
    colours[is_marked] = (127 + colours[is_marked] / 2) * _MARKED_TINT
    pixels = np.full((SIDE, SIDE, 3), _BLANK_SHADE, np.uint8)
    pixels[: len(rows)] = colours
    return "data:image/png;base64," + base64.b64encode(_png(pixels)).decode()


def _png(pixels: Bytes) -> bytes:
    def chunk(content: bytes) -> bytes:
        return struct.pack(">I", len(content) - 4) + content + zlib.crc32(content).to_bytes(4)

    header = struct.pack(">IIBB3x", SIDE, SIDE, 8, 2)  # eight bits each of red, green and blue
    lines = zlib.compress(b"".join(b"\0" + line.tobytes() for line in pixels))
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR" + header) + chunk(b"IDAT" + lines) + chunk(b"IEND")


def packet_words(record: Bytes) -> str:
    """Such as "TCP SYN+ACK, 60 bytes, from the side that answered"."""
    protocol = int(record[PROTOCOL])
    kind = _PROTOCOLS.get(protocol, f"protocol {protocol}")
    if int.from_bytes(record[FRAGMENT : FRAGMENT + 2].tobytes()) & 0x3FFF:
        kind += " fragment"
    elif protocol == TCP:
        flags = (name for bit, name in enumerate(FLAG_NAMES) if record[TCP_FLAGS] >> bit & 1)
        kind += f" {'+'.join(flags).upper() or 'with no flags'}"
    size = int.from_bytes(record[LENGTH : LENGTH + 2].tobytes())
    return f"{kind}, {size:,} bytes, from the side that {'answered' if record[SIDE] else 'opened'}"
