import base64
import zlib

import numpy as np
from support.frames import back, ethernet, ip, out, tcp, udp

from qwarden.images.sessions import Images, as_records
from qwarden.images.showing import packet_words, picture


def record(frame, direction=0):
    return frame[:54].ljust(54, b"\0") + bytes([direction])


def masked(frame, direction=0):
    return Images.of([record(frame, direction)]).rows[0].tobytes()


def test_a_long_session_takes_more_images_and_the_rest_is_zero():
    packets = [out("A", sequence=n) for n in range(56)]
    images = Images.of([b"".join(map(record, packets)), record(out("S"))], masked=False)
    assert images.sessions.tolist() == [0, 0, 1]
    assert images.is_last.tolist() == [False, True, True]
    pixels = images.dense()
    assert pixels.shape == (3, 54, 54)
    assert pixels[:2].tobytes() == b"".join(packets) + bytes(52 * 54)


def test_one_way_flows_get_images_of_their_own():
    both = record(out("S")) + record(back("SA"), 1) + record(out("A"))
    images = Images.of([both, record(back("R"), 1)], masked=False, one_way=True)
    assert (images.heights.tolist(), images.sessions.tolist()) == ([2, 1, 1], [0, 0, 1])
    assert images.is_last.all()
    assert images.rows.tobytes() == out("S") + out("A") + back("SA") + back("R")


def test_masking_hides_who_sent_a_packet():
    segment = tcp("S", src_port=51234, sequence=99, window=7)
    other = bytearray(
        b"\xab" * 12 + b"\x08\0" + ip(segment, 6, "8.8.4.4", "1.1.1.1", ident=9, ttl=3)
    )
    other[15] = other[24] = other[42] = other[50] = 0x77  # service, checksums, acknowledgement
    assert masked(bytes(other)) == masked(out("S"))


def test_masking_keeps_what_a_packet_is():
    different = [
        masked(out("S")),
        masked(out("S"), direction=1),
        masked(out("R")),
        masked(out("S", 10)),
        masked(out("S", dst_port=1023)),
        masked(ethernet(ip(udp(bytes(12), dst_port=80), 17))),
        masked(ethernet(ip(b"\x08" + bytes(7), 1))),
        masked(ethernet(ip(b"\x0d" + bytes(7), 1))),
    ]
    assert len(set(different)) == len(different)


def test_a_picture_shows_the_image_of_the_marked_packet():
    png = base64.b64decode(picture(record(out("A")) * 57, [55]).partition(",")[2])
    lines = zlib.decompress(png[png.index(b"IDAT") + 4 :])
    pixels = np.frombuffer(lines, np.uint8).reshape(54, -1)[:, 1:].reshape(54, 54, 3)
    assert np.flatnonzero((pixels[..., 0] != pixels[..., 2]).any(axis=1)).tolist() == [1]
    assert np.flatnonzero(np.ptp(pixels, axis=(1, 2))).tolist() == [0, 1, 2]


def test_a_packet_in_words():
    words = packet_words(as_records(record(back("SA"), 1))[0])
    assert words == "TCP SYN+ACK, 40 bytes, from the side that answered"
