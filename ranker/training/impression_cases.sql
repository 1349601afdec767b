CREATE TABLE placed AS SELECT number, id, time, 0 AS rank FROM near_impressions SEMI JOIN showings USING (id);
CREATE TABLE impressions_outcomes AS FROM log_outcomes UNION ALL FROM outcomes_of('placed');
DROP TABLE placed;
DROP TABLE near_impressions;

CREATE VIEW impressions_cases AS FROM log_cases UNION ALL SELECT id, time, viewer, 0, 1 FROM showings;
CREATE VIEW impressions_posts AS FROM log_posts UNION ALL SELECT id, 0, post, -1 FROM showings;
