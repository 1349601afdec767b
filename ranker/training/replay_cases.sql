-- An action that is undone in the window leaves no case.
CREATE TABLE placed AS
SELECT a.number, c.id, c.time, c.rank
FROM choices c JOIN actions a ON a.actor = c.viewer AND a.post = c.post
WHERE a.number >= c.id AND a.time <= c.time + $window;
CREATE TABLE replay_outcomes AS FROM outcomes_of('placed');

CREATE TABLE replay_cases AS
SELECT id, time, viewer, 0 AS session, size FROM choices SEMI JOIN replay_outcomes USING (id);
DROP TABLE placed;
DROP TABLE choices;
