"""Which of a cluster's 16,384 slots a key belongs to."""

from binascii import crc_hqx
from functools import cache
from itertools import count

SLOTS = 16_384


def slot_of(key: bytes) -> int:
    _, _, rest = key.partition(b"{")
    tag, closed, _ = rest.partition(b"}")
    return crc_hqx(tag if closed and tag else key, 0) % SLOTS


@cache
def tag_for(slot: int) -> bytes:
    """A suffix that puts a key in this slot."""
    return b"{%d}" % next(number for number in count() if crc_hqx(b"%d" % number, 0) % SLOTS == slot)
