-- From format 1 to format 2 of the SQLite store. The whole file runs in one transaction.

-- When a call last changed a tie, and the latest time that an import file gave for it. See records/ties.py.
ALTER TABLE ties ADD COLUMN called INTEGER NOT NULL DEFAULT 0;
ALTER TABLE ties ADD COLUMN imported INTEGER NOT NULL DEFAULT 0;

ALTER TABLE posts ADD COLUMN revision INTEGER NOT NULL DEFAULT 0;
ALTER TABLE posts ADD COLUMN audience_edited INTEGER NOT NULL DEFAULT 0;
ALTER TABLE posts ADD COLUMN announces INTEGER NOT NULL DEFAULT 0;
ALTER TABLE posts ADD COLUMN imported_as_of INTEGER NOT NULL DEFAULT 0;
ALTER TABLE posts ADD COLUMN former_places TEXT NOT NULL DEFAULT '[]'; -- a JSON array
ALTER TABLE posts ADD COLUMN published_audience INTEGER NOT NULL DEFAULT 0;
DROP INDEX timelines;
CREATE INDEX timelines ON posts (author, id, parent, original, target_author, is_pointer, announces, deleted)
    WHERE deleted = 0;

CREATE TABLE copies (
    external_id TEXT PRIMARY KEY,
    author INTEGER NOT NULL,
    awaits TEXT NOT NULL,
    copy BLOB NOT NULL -- a MessagePack `Copy`
) STRICT;
CREATE INDEX copies_by_author ON copies (author);
CREATE INDEX awaiting_copies ON copies (awaits) WHERE awaits != '';

CREATE TABLE removals (
    digest BLOB PRIMARY KEY,
    deleted INTEGER NOT NULL DEFAULT 0,
    audience INTEGER NOT NULL DEFAULT 0,
    erased INTEGER NOT NULL DEFAULT 0
) STRICT, WITHOUT ROWID;

-- The rules of store/format_2.py. An imported post's ID has a generator of 960 or more, and the public audience is 1.
UPDATE posts SET audience_edited = 1 WHERE updated > 0 AND audience = 1 AND id IN narrowed_by_import;
DROP TABLE narrowed_by_import;

WITH imported_private AS (SELECT author, place FROM posts WHERE (id >> 12) & 1023 >= 960 AND audience != 1)
INSERT INTO profiles
SELECT account, '{"has_private_posts":true}'
FROM (SELECT author AS account FROM imported_private UNION SELECT place FROM imported_private) WHERE account != 0
ON CONFLICT DO UPDATE SET fields = json_patch(fields, excluded.fields);
