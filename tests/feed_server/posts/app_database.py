"""A generated app with a database of its own: every version of its posts, its exports, and who may see what."""

import csv
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

import homefeed

PEOPLE = ["author-1", "author-2", "author-3"]
GROUP = "group"
AUDIENCES = {
    "public": homefeed.AUDIENCE_PUBLIC,
    "followers": homefeed.AUDIENCE_FOLLOWERS,
    "only_me": homefeed.AUDIENCE_ONLY_ME,
}


@dataclass(frozen=True)
class Row:
    id: str
    author: str
    created: datetime
    updated: datetime
    version: int = 0
    text: str = ""
    audience: str = "public"
    picture: str = ""
    place: str = ""
    parent: str = ""
    original: str = ""
    deleted: bool = False


class AppDatabase:
    """`changes` holds each version of each row in the order of writing. `prefix` keeps examples apart."""

    def __init__(self, chance, prefix):
        self.chance, self.prefix = chance, prefix
        self.people, self.group = [prefix + name for name in PEOPLE], prefix + GROUP
        # The follower follows everybody and is in the closed group. The stranger has no ties.
        self.follower, self.stranger = f"{prefix}follower", f"{prefix}stranger"
        self.now = datetime.now(UTC).replace(microsecond=0) - timedelta(hours=chance.choice([1, 100]))
        self.rows, self.changes = {}, []

    def change(self, may_undelete):
        self.now += timedelta(seconds=1)
        row = self._edited(may_undelete) if self.rows and self.chance.random() < 0.6 else self._new()
        is_second_repost = row.original and any(
            (other.author, other.original, other.deleted) == (row.author, row.original, False) and other.id != row.id
            for other in self.rows.values()
        )
        if row.deleted or not is_second_repost:
            self.rows[row.id] = row
            self.changes.append(row)

    def export(self, path):
        with path.open("w", newline="") as file:
            table = csv.writer(file)
            columns = "post_id author_id created_at updated_at text audience media place_id"
            table.writerow([*columns.split(), "reply_to_post_id", "repost_of_post_id", "deleted_at"])
            for row in self.rows.values():
                content = row.text, row.audience, row.picture, row.place, row.parent, row.original
                table.writerow(
                    [row.id, row.author, row.created, row.updated, *content, (row.deleted and row.updated) or ""]
                )
        return path

    def may_see(self, viewer, row):
        if row.original and not self.may_see(self.stranger, self.rows[row.original]):
            return False
        return not row.deleted and (viewer == row.author or self._is_in_reach(viewer, row))

    def _is_in_reach(self, viewer, row):
        parent = self.rows.get(row.parent)
        if viewer == self.follower:
            is_addressed = row.audience != "only_me"
        else:
            is_answered = parent and parent.author == viewer and row.audience == "followers"
            is_addressed = not row.place and (row.audience == "public" or viewer == row.author or is_answered)
        return is_addressed and (not parent or self._is_in_reach(viewer, parent))

    def _new(self):
        chance = self.chance
        row = Row(f"{self.prefix}{len(self.rows)}", chance.choice(self.people), self.now, self.now)
        targets = [each.id for each in self.rows.values() if not each.original]
        kind = chance.choice(["post", "reply", "repost", "repost"]) if targets else "post"
        if kind == "repost":
            # Mostly of the first, so that an account often reposts a post again.
            return replace(row, original=chance.choice(targets[:2]))
        return self._with_content(replace(row, parent=chance.choice(targets) if kind == "reply" else ""))

    def _edited(self, may_undelete):
        row = self.chance.choice(list(self.rows.values()))
        row = replace(row, version=row.version + 1, updated=self.now)
        if row.deleted:
            return replace(row, deleted=not may_undelete)
        return replace(row, deleted=True) if row.original or self.chance.random() < 0.3 else self._with_content(row)

    def _with_content(self, row):
        chance = self.chance
        return replace(
            row,
            text=f"version {row.version}",
            audience=chance.choice(["public"] * 4 + list(AUDIENCES)),
            picture=chance.choice(["", f"https://example.org/{row.version}.jpg"]),
            place=chance.choice(["", "", "", self.group]),
        )
