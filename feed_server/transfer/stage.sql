-- The rows of one import, while they are checked and ordered. IDs and times are the files' own.

CREATE TABLE follows (line BIGINT, account TEXT, target TEXT, time BIGINT);
CREATE TABLE blocks AS FROM follows;
CREATE TABLE mutes AS FROM follows;

CREATE TABLE posts (
    line BIGINT,
    post TEXT,
    account TEXT,
    time BIGINT,
    text TEXT,
    audience BIGINT,
    attributes TEXT,
    media TEXT, -- JSON, or empty
    target TEXT, -- the parent or the original
    is_repost BOOLEAN,
    deleted BIGINT
);

CREATE TABLE events (line BIGINT, account TEXT, post TEXT, action TEXT, time BIGINT, dwell_ms BIGINT);

-- The posts that the files name and the store has. `depth` counts ancestors; for a repost, its original's.
CREATE TABLE stored (post TEXT, account TEXT, depth BIGINT);

-- `round` puts a row that is wrong by itself before the rows that are wrong because of it.
CREATE TABLE faults (round BIGINT, kind TEXT, line BIGINT, cause TEXT);
