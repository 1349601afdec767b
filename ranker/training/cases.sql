-- Each source's cases, the posts of each, and the actions that followed. A case's ID is the number of its first event.
-- The replay's posts are not stored.

CREATE TABLE log_cases (id BIGINT, time BIGINT, viewer BIGINT, session BIGINT, size BIGINT);
CREATE TABLE log_posts (id BIGINT, rank BIGINT, post BIGINT, position BIGINT);
CREATE TABLE log_outcomes (id BIGINT, time BIGINT, rank BIGINT, action VARCHAR);
-- Each post that was served.
CREATE TABLE pages (viewer BIGINT, post BIGINT, time BIGINT, request UBIGINT, session BIGINT, position BIGINT);
-- The events that a served page accounts for.
CREATE TABLE served_by_actor (actor BIGINT, number BIGINT);
-- The feed of each session.
CREATE TABLE sessions (session BIGINT, feed VARCHAR);
-- When each session was ranked, at its start and for each refill, and the request's context, as JSON.
CREATE TABLE rankings (session BIGINT, time BIGINT, context VARCHAR);

-- The impressions that the log doesn't know, each of which is a case.
CREATE TABLE showings (id BIGINT, time BIGINT, viewer BIGINT, post BIGINT);
CREATE TABLE showing_outcomes AS FROM log_outcomes;
CREATE VIEW impressions_cases AS FROM log_cases UNION ALL SELECT id, time, viewer, 0, 1 FROM showings;
CREATE VIEW impressions_posts AS FROM log_posts UNION ALL SELECT id, 0, post, -1 FROM showings;
CREATE VIEW impressions_outcomes AS FROM log_outcomes UNION ALL FROM showing_outcomes;

CREATE TABLE replay_cases AS FROM log_cases;
CREATE TABLE replay_outcomes AS FROM log_outcomes;
