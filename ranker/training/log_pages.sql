-- A ranking accounts for its session's pages until the next one. The first takes earlier ones too, as clocks may differ.
CREATE OR REPLACE TABLE rankings AS
SELECT *, if(lag(time) OVER own IS NULL, 0, time) AS since, lead(time, 1, $never) OVER own AS until
FROM rankings WINDOW own AS (PARTITION BY session ORDER BY time);

-- Where the viewer had no account yet, a page is that of the first account to name its request.
CREATE TABLE claims AS
SELECT request, arg_min(actor, number) AS actor
FROM events SEMI JOIN (FROM pages WHERE viewer <= 0) USING (request) GROUP BY request;

CREATE TABLE owned_pages AS
SELECT if(viewer > 0, viewer, c.actor) AS actor, p.* EXCLUDE (viewer), r.time AS ranked_at
FROM pages p LEFT JOIN claims c USING (request)
LEFT JOIN rankings r ON r.session = p.session AND p.time >= r.since AND p.time < r.until;
DROP TABLE pages;

CREATE TABLE pages_by_actor AS FROM owned_pages WHERE actor IS NOT NULL ORDER BY actor;
DROP TABLE owned_pages;
