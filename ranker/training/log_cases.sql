-- The page that caused each event: one that the event names, or else the last one before it that held the post.
-- A named page may be later, if the client's clock is slow.
CREATE TABLE causes AS
WITH matches AS (
    SELECT e.number, e.action, e.time - p.time AS delay, e.request = p.request AS named, p.rowid AS page
    FROM events e JOIN pages p ON p.viewer = e.actor AND p.post = e.post
    UNION ALL
    -- Where the viewer had no account yet, only the request tells whose page it was.
    SELECT e.number, e.action, e.time - p.time, true, p.rowid
    FROM events e JOIN pages p ON p.request = e.request AND p.post = e.post
    WHERE p.viewer <= 0
)
SELECT number, arg_min(page, delay - if(named, 3 * $window, 0)) AS page
FROM matches
WHERE action <> 'post' AND delay BETWEEN if(named, -$window, 0) AND $window
GROUP BY number;

-- A page outside any session is a case of its own.
CREATE TABLE caused AS
SELECT c.number, e.actor, e.post, least(e.time, p.time) AS time, p.position, p.session,
    if(p.session = 0, p.request, 0) AS request
FROM causes c JOIN events e USING (number) JOIN pages p ON p.rowid = c.page;
DROP TABLE pages;

-- A case's ID is the number of its first event.
CREATE TABLE sessions AS
SELECT session, request, min(number) AS id, arg_min(actor, number) AS viewer, min(least(c.time, r.time)) AS time
FROM caused c LEFT JOIN (SELECT session, time FROM rankings) r USING (session)
GROUP BY session, request;

CREATE TABLE in_sessions AS
SELECT c.number, s.id, s.time, c.post, c.position
FROM caused c JOIN sessions s ON s.session = c.session AND s.request = c.request AND s.viewer = c.actor;
DROP TABLE caused;

CREATE TABLE log_posts AS
SELECT id, row_number() OVER (PARTITION BY id ORDER BY min(number)) - 1 AS rank, post,
    arg_min(position, number) AS position
FROM in_sessions GROUP BY id, post;

CREATE TABLE log_cases AS
SELECT id, time, viewer, session, size
FROM sessions JOIN (SELECT id, count(*) AS size FROM log_posts GROUP BY id) USING (id);

CREATE TABLE placed AS
SELECT number, id, time, rank FROM (FROM in_sessions SEMI JOIN actions USING (number)) JOIN log_posts USING (id, post);
CREATE TABLE log_outcomes AS FROM outcomes_of('placed');
DROP TABLE placed;
DROP TABLE in_sessions;
DROP TABLE sessions;
