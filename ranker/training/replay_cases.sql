CREATE OR REPLACE TABLE placed AS
SELECT a.number, c.id, c.time, c.rank
FROM choices c JOIN group_actions a ON a.actor = c.viewer AND a.post = c.post
WHERE a.number >= c.id AND a.time <= c.time + $window;
CREATE OR REPLACE TABLE standing AS FROM outcomes_of('placed');

INSERT INTO replay_outcomes FROM standing;
-- An action that is undone in the window leaves no case.
INSERT INTO replay_cases SELECT id, time, viewer, 0, size FROM choices SEMI JOIN standing USING (id);
DROP TABLE choices;
