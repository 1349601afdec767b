-- Format 1 of the CQL store. Every statement of a migration must be safe to run twice.
-- Tables marked "conditional" are written only with IF, and the others never.

-- Conditional.
CREATE TABLE IF NOT EXISTS registers (name text PRIMARY KEY, version bigint, value blob, writer blob);
CREATE TABLE IF NOT EXISTS documents (name text PRIMARY KEY, value blob);
CREATE TABLE IF NOT EXISTS account_numbers (name text PRIMARY KEY, number bigint);
CREATE TABLE IF NOT EXISTS claims (name text PRIMARY KEY, post bigint, holder blob, digest blob, expires bigint);

CREATE TABLE IF NOT EXISTS account_names (number bigint PRIMARY KEY, name text);

-- By which an erasure finds the claims of an account's idempotency keys.
CREATE TABLE IF NOT EXISTS key_claims (author bigint, name text, PRIMARY KEY (author, name));

CREATE TABLE IF NOT EXISTS profiles (account bigint, field text, value blob, PRIMARY KEY (account, field));

CREATE TABLE IF NOT EXISTS posts (
    id bigint PRIMARY KEY, author bigint, author_id text, audience int, text text, attributes text, external_id text,
    ancestors frozen<list<bigint>>, original bigint, target_author bigint, updated bigint, deleted boolean,
    place bigint, place_id text, media blob, is_late boolean, is_pointer boolean, taken_down boolean,
    narrowed_by_import boolean
);
CREATE TABLE IF NOT EXISTS imported_ids (time bigint PRIMARY KEY, highest bigint);

CREATE TABLE IF NOT EXISTS ties (
    account bigint, tie int, target bigint, since bigint, PRIMARY KEY (account, tie, target)
);

-- Lists that could grow without bound are cut into buckets by ID, and this says which buckets an owner has.
CREATE TABLE IF NOT EXISTS buckets (
    list text, owner bigint, bucket bigint, touched boolean, tally int, members blob,
    PRIMARY KEY ((list, owner), bucket)
) WITH CLUSTERING ORDER BY (bucket DESC);
CREATE TABLE IF NOT EXISTS followers (
    owner bigint, bucket bigint, id bigint, live boolean, PRIMARY KEY ((owner, bucket), id)
);
CREATE TABLE IF NOT EXISTS likers (
    owner bigint, bucket bigint, id bigint, live boolean, PRIMARY KEY ((owner, bucket), id)
);
CREATE TABLE IF NOT EXISTS replies (
    owner bigint, bucket bigint, id bigint, live boolean, PRIMARY KEY ((owner, bucket), id)
);
CREATE TABLE IF NOT EXISTS reposts (
    owner bigint, bucket bigint, id bigint, live boolean, PRIMARY KEY ((owner, bucket), id)
);
CREATE TABLE IF NOT EXISTS timelines (
    owner bigint, bucket bigint, id bigint, live boolean, value blob, PRIMARY KEY ((owner, bucket), id)
) WITH CLUSTERING ORDER BY (id DESC);
CREATE TABLE IF NOT EXISTS public_posts (
    owner bigint, bucket bigint, id bigint, live boolean, value blob, PRIMARY KEY ((owner, bucket), id)
) WITH CLUSTERING ORDER BY (id DESC);
CREATE TABLE IF NOT EXISTS deeds (
    owner bigint, bucket bigint, id bigint, live boolean, value blob, PRIMARY KEY ((owner, bucket), id)
) WITH CLUSTERING ORDER BY (id DESC);
CREATE TABLE IF NOT EXISTS engaged (
    owner bigint, bucket bigint, id bigint, live boolean, value blob, PRIMARY KEY ((owner, bucket), id)
) WITH CLUSTERING ORDER BY (id DESC);
CREATE TABLE IF NOT EXISTS engagements (
    owner bigint, bucket bigint, id bigint, live boolean, value blob, PRIMARY KEY ((owner, bucket), id)
) WITH CLUSTERING ORDER BY (id DESC);
CREATE TABLE IF NOT EXISTS reactions (
    owner bigint, bucket bigint, id bigint, liked boolean, like_time bigint, hidden boolean, reposts set<bigint>,
    logged_liked boolean, logged_like_time bigint, logged_hidden boolean, PRIMARY KEY ((owner, bucket), id)
) WITH CLUSTERING ORDER BY (id DESC);

CREATE TABLE IF NOT EXISTS activity_keys (prefix blob, key blob, logged boolean, PRIMARY KEY (prefix, key));
CREATE TABLE IF NOT EXISTS history (segment bigint, position bigint, activity blob, PRIMARY KEY (segment, position));

-- Queues. Rows are flagged as done and expire behind the readers. One that came back would only be done again.
CREATE TABLE IF NOT EXISTS outbox (
    slot bigint, id bigint, done boolean, body blob, redo blob, PRIMARY KEY (slot, id)
) WITH gc_grace_seconds = 10800;
CREATE TABLE IF NOT EXISTS arrivals (
    slot bigint, id bigint, done boolean, body blob, redo blob, PRIMARY KEY (slot, id)
) WITH gc_grace_seconds = 10800;
CREATE TABLE IF NOT EXISTS slots (
    queue text, slot bigint, PRIMARY KEY (queue, slot)
) WITH gc_grace_seconds = 10800;
CREATE TABLE IF NOT EXISTS buried (
    part int, id bigint, body blob, author bigint, cause text, dead boolean, PRIMARY KEY (part, id)
) WITH gc_grace_seconds = 10800;

-- Writes that are decided, or about to be, and not yet applied.
CREATE TABLE IF NOT EXISTS stash (name blob, part int, content blob, PRIMARY KEY (name, part));

CREATE TABLE IF NOT EXISTS celebrities (part int, author bigint, announced boolean, PRIMARY KEY (part, author));
CREATE TABLE IF NOT EXISTS versions (part int, name text, value bigint, PRIMARY KEY (part, name));
CREATE TABLE IF NOT EXISTS leases (
    part int, generator int, holder text, until bigint, settled bigint, PRIMARY KEY (part, generator)
);
CREATE TABLE IF NOT EXISTS feature_rows (key blob PRIMARY KEY, row blob);
