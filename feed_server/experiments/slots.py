"""A layer hashes each viewer to a slot, and an experiment's table says which variant holds each slot."""

from collections.abc import Sequence
from hashlib import blake2b

SLOTS = 10_000
SLOTS_PER_PERCENT = SLOTS // 100
VACANT = 255
EMPTY = bytes([VACANT]) * SLOTS


def slot_of(layer: str, viewer_id: str) -> int:
    return int.from_bytes(blake2b(f"{layer}/{viewer_id}".encode(), digest_size=8).digest()) % SLOTS


def allot(experiment: str, table: bytes, sizes: Sequence[int], neighbours: Sequence[bytes]) -> bytes:
    """Gives each variant its number of slots, moving as few as can be and taking none of the neighbours'.

    Each experiment takes slots in an order of its own, so that it doesn't inherit the groups of an earlier one.
    """
    order = sorted(range(SLOTS), key=lambda slot: blake2b(f"{experiment}/{slot}".encode(), digest_size=8).digest())
    new = bytearray(table)
    for variant, size in enumerate(sizes):
        for slot in [slot for slot in order if table[slot] == variant][size:]:
            new[slot] = VACANT
    free = (slot for slot in order if new[slot] == VACANT and all(other[slot] == VACANT for other in neighbours))
    for variant, size in enumerate(sizes):
        for _ in range(size - new.count(variant)):
            new[next(free)] = variant
    return bytes(new)
