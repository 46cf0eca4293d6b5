"""A row of a header image: Ethernet (14 bytes), IPv4 (20) and the transport header (20).

Every packet is put in this one layout, so that a field is always the same column of pixels.
"""

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]

SIDE = 54  # bytes in a row, and rows in an image
MOST_IMAGES = 16  # of a session; its later packets are in no image

# The flow table's column: for each packet, its row and then its direction (0 from the opener).
HEADERS = "headers"
RECORD = SIDE + 1

ETHERTYPE, NETWORK, TRANSPORT = 12, 14, 34
VERSION, SERVICE, LENGTH, IDENTIFIER, FRAGMENT, TTL, PROTOCOL = (
    NETWORK + offset for offset in (0, 1, 2, 4, 6, 8, 9)
)
SOURCE, DESTINATION = NETWORK + 12, NETWORK + 16
TCP_FLAGS = TRANSPORT + 13
