"""One TCP segment in every link layer, tag and tunnel, and a datagram in fragments."""

import struct

from support.frames import ethernet, ip, tcp, udp

INNER = ip(tcp("S", bytes(10)), 6)
FRAME = ethernet(INNER)
SIX = ("2001:db8::1", "2001:db8::2")


def outer(payload, protocol, **fields):
    return ethernet(ip(payload, protocol, "198.51.100.1", "198.51.100.2", **fields))


def tagged(count):
    return ethernet(b"\0\5\x81\0" * (count - 1) + b"\0\5\x08\0" + INNER, 0x8100)


def gtp(payload):
    return outer(udp(b"\x34\xff" + bytes(9) + b"\x85\1\0\0\0" + payload, 2152, 2152), 17)


WRAPPED = {
    "padded": (1, FRAME + bytes(20)),
    "vlan": (1, tagged(1)),
    "eight tags": (1, tagged(8)),
    "qinq": (1, ethernet(b"\0\1\x81\0\0\2\x08\0" + INNER, 0x88A8)),
    "mpls": (1, ethernet(b"\0\1\0\x40\0\2\1\x40" + INNER, 0x8847)),
    "ethernet over mpls": (1, ethernet(b"\0\2\1\x40" + bytes(4) + FRAME, 0x8847)),
    "pppoe": (1, ethernet(b"\x11\0\0\1\0\x34\0\x21" + INNER, 0x8864)),
    "snap": (1, ethernet(b"\xaa\xaa\3\0\0\0\x08\0" + INNER, 58)),
    "ppp": (9, b"\xff\3\0\x21" + INNER),
    "sll": (113, bytes(14) + b"\x08\0" + INNER),
    "sll2": (276, b"\x08\0" + bytes(18) + INNER),
    "raw": (101, INNER),
    "loopback": (0, b"\2\0\0\0" + INNER),
    "ip in ip": (1, outer(INNER, 4)),
    "gre with key": (1, outer(b"\x20\0\x08\0" + bytes(4) + INNER, 47)),
    "erspan 1": (1, outer(b"\0\0\x88\xbe" + FRAME, 47)),
    "erspan 2": (1, outer(b"\x10\0\x88\xbe" + bytes(12) + FRAME, 47)),
    "erspan 3": (1, outer(b"\x10\0\x22\xeb" + bytes(16) + FRAME, 47)),
    "vxlan": (1, outer(udp(b"\x08" + bytes(7) + FRAME, dst_port=4789), 17)),
    "geneve": (1, outer(udp(b"\1\0\x65\x58" + bytes(8) + FRAME, dst_port=6081), 17)),
    "gtp": (1, gtp(INNER)),
    "offloaded": (1, ethernet(ip(tcp("S", bytes(10)), 6, length=0))),
}


def fragments(version):
    parts = [(udp(bytes(24)), 0, 1), (bytes(32), 4, 1), (bytes(8), 8, 0)]
    if version == 4:
        return [ethernet(ip(part, 17, ident=9, place=more << 13 | at)) for part, at, more in parts]
    headed = (struct.pack(">BxHI", 17, at << 3 | more, 9) + part for part, at, more in parts)
    return [ethernet(ip(part, 44, *SIX), 0x86DD) for part in headed]
