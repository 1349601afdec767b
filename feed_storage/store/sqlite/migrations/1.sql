-- Format 1 of the SQLite store. IDs are Snowflakes, times Unix milliseconds, accounts interned numbers.

CREATE TABLE accounts (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,
    followers INTEGER NOT NULL DEFAULT 0
) STRICT;

CREATE TABLE profiles (account INTEGER PRIMARY KEY, fields TEXT NOT NULL) STRICT; -- a JSON object

CREATE TABLE posts (
    id INTEGER PRIMARY KEY,
    author INTEGER NOT NULL,
    audience INTEGER NOT NULL,
    text TEXT NOT NULL,
    attributes TEXT NOT NULL,
    external_id TEXT UNIQUE,
    ancestors TEXT NOT NULL, -- a JSON array
    parent INTEGER NOT NULL,
    original INTEGER NOT NULL,
    target_author INTEGER NOT NULL,
    updated INTEGER NOT NULL,
    deleted INTEGER NOT NULL,
    place INTEGER NOT NULL,
    media TEXT NOT NULL, -- a JSON array
    is_late INTEGER NOT NULL,
    is_pointer INTEGER NOT NULL,
    taken_down INTEGER NOT NULL
) STRICT;
CREATE INDEX timelines ON posts (author, id, parent, original, target_author, is_pointer, deleted) WHERE deleted = 0;
CREATE INDEX tombstones ON posts (author, id) WHERE deleted = 1;
CREATE INDEX places ON posts (place, id) WHERE place != 0;
CREATE INDEX replies ON posts (parent, id) WHERE parent != 0 AND deleted = 0;
CREATE INDEX newest_public ON posts (id) WHERE audience = 1 AND parent = 0 AND original = 0 AND deleted = 0;

CREATE TABLE narrowed_by_import (post INTEGER PRIMARY KEY) STRICT;

CREATE TABLE counts (
    post INTEGER PRIMARY KEY,
    likes INTEGER NOT NULL,
    replies INTEGER NOT NULL,
    reposts INTEGER NOT NULL
) STRICT;

CREATE TABLE idempotency_keys (
    author INTEGER NOT NULL,
    key TEXT NOT NULL,
    digest BLOB NOT NULL,
    post INTEGER NOT NULL,
    expires INTEGER NOT NULL,
    PRIMARY KEY (author, key)
) STRICT, WITHOUT ROWID;

CREATE TABLE ties (
    account INTEGER NOT NULL,
    tie INTEGER NOT NULL,
    target INTEGER NOT NULL,
    since INTEGER NOT NULL, -- the ID of the change that began it, or 0 once it has ended
    PRIMARY KEY (account, tie, target)
) STRICT, WITHOUT ROWID;

CREATE TABLE followers (
    account INTEGER NOT NULL,
    follower INTEGER NOT NULL,
    PRIMARY KEY (account, follower)
) STRICT, WITHOUT ROWID;

CREATE TABLE reactions (
    viewer INTEGER NOT NULL,
    post INTEGER NOT NULL,
    liked INTEGER NOT NULL DEFAULT 0,
    like_time INTEGER NOT NULL DEFAULT 0, -- of the last like or unlike
    hidden INTEGER NOT NULL DEFAULT 0,
    repost INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (viewer, post)
) STRICT, WITHOUT ROWID;

CREATE TABLE activity (
    position INTEGER PRIMARY KEY AUTOINCREMENT,
    time INTEGER NOT NULL,
    actor INTEGER NOT NULL,
    action TEXT NOT NULL,
    post INTEGER NOT NULL,
    author INTEGER NOT NULL,
    root INTEGER NOT NULL,
    parent_author INTEGER NOT NULL,
    dwell_ms INTEGER NOT NULL,
    request_id TEXT NOT NULL,
    key BLOB NOT NULL
) STRICT;
CREATE INDEX activity_by_actor ON activity (actor, time, post, action);
CREATE INDEX engagements ON activity (time, post, actor, author) WHERE action IN ('like', 'reply', 'repost');

-- Apart from `activity`, since an event that changed nothing must not take effect when it is sent again.
CREATE TABLE activity_keys (key BLOB PRIMARY KEY) STRICT, WITHOUT ROWID;

CREATE TABLE outbox (
    id INTEGER PRIMARY KEY,
    change BLOB NOT NULL,
    author INTEGER NOT NULL,
    dead INTEGER NOT NULL DEFAULT 0,
    cause TEXT -- why it was last buried; kept through a retry
) STRICT;
CREATE INDEX once_buried ON outbox (author) WHERE cause IS NOT NULL;

-- Apart from `outbox`, so that looking for pending changes never steps over these.
CREATE TABLE finished_changes (id INTEGER PRIMARY KEY, change BLOB NOT NULL) STRICT;

CREATE TABLE celebrities (author INTEGER PRIMARY KEY) STRICT;

CREATE TABLE leases (
    generator INTEGER PRIMARY KEY,
    holder TEXT NOT NULL,
    until INTEGER NOT NULL,
    settled INTEGER NOT NULL
) STRICT;

CREATE TABLE documents (name TEXT PRIMARY KEY, value BLOB NOT NULL) STRICT;

CREATE TABLE feature_rows (key BLOB PRIMARY KEY, row BLOB NOT NULL) STRICT;

CREATE TABLE counters (name TEXT PRIMARY KEY, value INTEGER NOT NULL) STRICT;
INSERT INTO counters VALUES ('pulled_authors', 0), ('feeds', 0), ('features', 0);
