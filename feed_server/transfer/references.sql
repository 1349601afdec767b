-- Checks what the rows say of each other, and gives each good post a place after the post that it refers to.

CREATE MACRO quoted(id) AS '''' || id || '''';
CREATE MACRO reference(is_repost) AS if(is_repost, 'repost_of_post_id: ', 'reply_to_post_id: ');
CREATE MACRO missing(id) AS 'no post ' || quoted(id) || ' is in the store or on a good row of the posts file';

CREATE TABLE versions AS
SELECT post, min(line) AS first, max(line) AS last,
    count(DISTINCT hash(account, time, text, audience, attributes, media, target, is_repost, deleted)) AS contents
FROM posts GROUP BY post;

-- Neither row is taken, since the other may be the one that deletes or narrows the post.
INSERT INTO faults
SELECT 1, 'posts', line,
    'post_id: ' || quoted(post) || ' is on several rows that differ, from ' || first || ' to ' || last
FROM posts JOIN versions USING (post) WHERE contents > 1;

INSERT INTO faults
SELECT 1, 'posts', line, 'post_id: ' || quoted(post) || ' is already in the store as a post by another author'
FROM posts JOIN versions USING (post) JOIN stored USING (post) WHERE contents = 1 AND posts.account != stored.account;

CREATE TABLE links AS
SELECT line, posts.post, time, is_repost, stored.depth, if(stored.post IS NULL, target, NULL) AS target
FROM posts JOIN versions ON line = first LEFT JOIN stored ON stored.post = posts.post
WHERE contents = 1 AND posts.account = coalesce(stored.account, posts.account);

-- From the roots down, so a circle is never entered. `place` is the latest time on the way, and `hops` breaks ties.
CREATE TABLE placed AS
WITH RECURSIVE walk (line, post, place, depth, hops) AS (
    (
        SELECT line, post, time, coalesce(depth, 0), 0 FROM links WHERE target IS NULL
        UNION ALL
        SELECT NULL, post, 0, depth, 0 FROM stored ANTI JOIN links USING (post)
    )
    UNION ALL
    SELECT links.line, links.post, greatest(time, place), walk.depth + if(is_repost, 0, 1), hops + 1
    FROM walk JOIN links ON target = walk.post
    -- A reply can go through a repost at each level, which takes two hops.
    WHERE (is_repost OR walk.depth < getvariable('thread_depth')) AND hops <= 2 * getvariable('thread_depth')
)
FROM walk;

INSERT INTO faults
SELECT if(placed.post IS NULL AND above.post IS NOT NULL, 3, 2), 'posts', lost.line, reference(lost.is_repost) || CASE
    WHEN placed.post IS NOT NULL THEN 'the thread is deeper than the limit of ' || getvariable('thread_depth')
    WHEN above.post IS NULL THEN missing(lost.target)
    ELSE quoted(lost.target) || ' leads round in a circle, or to a bad row'
END
FROM (FROM links ANTI JOIN placed USING (post)) AS lost
LEFT JOIN placed ON placed.post = lost.target
LEFT JOIN links AS above ON above.post = lost.target;

INSERT INTO faults SELECT 4, 'events', line, 'post_id: ' || missing(post) FROM events ANTI JOIN placed USING (post);
