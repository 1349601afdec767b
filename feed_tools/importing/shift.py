"""Where the files' times land: moved by the shift, and never after now."""

from dataclasses import dataclass

from feed_storage.records.ids import EPOCH
from feed_storage.store.contract import Documents, first_written
from feed_tools.importing.stage import Stage

_LAST_SHIFT = "import_shift"
# One stray row dated next year must not push all the others a year back.
_LATEST = """
    SELECT coalesce(max(time) FILTER (WHERE time <= ?), max(time))
    FROM (SELECT time FROM follows UNION ALL SELECT time FROM posts UNION ALL SELECT time FROM events)"""


@dataclass(frozen=True)
class Calendar:
    now: int
    shift: int = 0

    def place(self, time: int) -> int:
        return max(EPOCH, min(time + self.shift, self.now))

    def is_future(self, time: int) -> bool:
        return time + self.shift > self.now


async def shift_to_now(stage: Stage, documents: Documents, now: int) -> int:
    """Returns the time shift. It is stored, so that a resumed or extended import stays aligned with earlier rows."""
    [(latest,)] = await stage.rows(_LATEST, now)
    if latest is None:
        return 0
    shift = now - latest
    last = await documents.get(_LAST_SHIFT)
    if last and await stage.rows("SELECT 1 FROM stored LIMIT 1"):
        shift = min(shift, int(last))
    remembered = await first_written(documents, f"{_LAST_SHIFT}:{latest}", b"%d" % shift)
    await documents.swap(_LAST_SHIFT, last, remembered)
    return int(remembered)
