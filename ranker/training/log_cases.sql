-- The page that caused each event: one that the event names, or else the last one before it that held the post.
-- A named page may be later, if the client's clock is slow. A page outside any session is a case of its own.
CREATE OR REPLACE TABLE caused AS
SELECT e.number, actor, post, least(e.time, p.time, p.ranked_at) AS time, p.position, p.session, p.ranked_at,
    if(p.session = 0, p.request, 0) AS request
FROM group_events e JOIN group_pages p USING (actor, post)
WHERE e.time - p.time BETWEEN if(e.request = p.request, -$window, 0) AND $window
QUALIFY row_number() OVER (PARTITION BY e.number ORDER BY e.request = p.request DESC, p.time DESC, p.position) = 1;

CREATE OR REPLACE TABLE in_sessions AS
SELECT number, actor, session, post, position, min(number) OVER own AS id, min(time) OVER own AS time
FROM caused WINDOW own AS (PARTITION BY actor, session, ranked_at, request);

CREATE OR REPLACE TABLE seen AS
SELECT id, row_number() OVER (PARTITION BY id ORDER BY min(number)) - 1 AS rank, post,
    arg_min(position, number) AS position
FROM in_sessions GROUP BY id, post;

CREATE OR REPLACE TABLE placed AS SELECT number, id, time, rank FROM in_sessions JOIN seen USING (id, post);

INSERT INTO log_cases SELECT id, time, actor, session, count(DISTINCT post) FROM in_sessions GROUP BY ALL;
INSERT INTO log_posts FROM seen;
INSERT INTO log_outcomes FROM outcomes_of('placed');
INSERT INTO served_by_actor SELECT actor, number FROM caused;
