-- The rows of one import, while they are checked and ordered. IDs and times are the files' own.

-- Nothing here outlives the import, so it is one transaction that never commits.
PRAGMA journal_mode = off;
PRAGMA synchronous = off;
PRAGMA cache_size = -2000;
BEGIN;

CREATE TABLE follows (line INTEGER PRIMARY KEY, account TEXT, target TEXT, time INTEGER);
CREATE TABLE blocks AS SELECT * FROM follows;
CREATE TABLE mutes AS SELECT * FROM follows;

CREATE TABLE posts (
    line INTEGER PRIMARY KEY,
    post TEXT,
    account TEXT,
    time INTEGER,
    text TEXT,
    audience INTEGER,
    attributes TEXT,
    media TEXT, -- JSON, or empty
    target TEXT, -- the parent or the original
    is_repost INTEGER,
    deleted INTEGER
);

CREATE TABLE events (line INTEGER PRIMARY KEY, account TEXT, post TEXT, action TEXT, time INTEGER, dwell_ms INTEGER);

-- The posts that the files name and the store has. `depth` counts ancestors; for a repost, its original's.
CREATE TABLE stored (post TEXT PRIMARY KEY, account TEXT, depth INTEGER) WITHOUT ROWID;

-- `round` puts a row that is wrong by itself before the rows that are wrong because of it.
CREATE TABLE faults (round INTEGER, kind TEXT, line INTEGER, cause TEXT);
