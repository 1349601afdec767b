-- MySQL tables often hold 0 for no parent or no group, and R writes NA. Such a value is an ID only if something has it.

UPDATE posts SET target = NULL, is_repost = false
WHERE target IN (SELECT value FROM json_each(:placeholders)) AND (
    target = post OR target NOT IN (
        SELECT post FROM posts WHERE post IN (SELECT value FROM json_each(:placeholders))
        UNION SELECT post FROM stored WHERE post IN (SELECT value FROM json_each(:placeholders))
        UNION SELECT id FROM refused WHERE kind = 'posts'
    )
);

UPDATE posts SET place = ''
WHERE place IN (SELECT value FROM json_each(:placeholders)) AND place NOT IN (
    SELECT account FROM accounts WHERE kind != 1
    UNION SELECT value FROM json_each(:places)
    UNION SELECT id FROM refused WHERE kind = 'accounts'
);

-- Dumps often copy the original's media and group onto its reposts, which feeds show as the original anyway.
UPDATE posts SET media = NULL, place = NULL WHERE is_repost AND (media NOT NULL OR place NOT NULL);
