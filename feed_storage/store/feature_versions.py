"""What `FeatureRows.advance` moves: an edition, which each rebuild raises, then a position in the history."""

_POSITION_BITS = 48


def version_at(edition: int, position: int) -> int:
    return edition << _POSITION_BITS | position


def position_of(version: int) -> int:
    return version & ((1 << _POSITION_BITS) - 1)
