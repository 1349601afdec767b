-- Adds a page's notes to its session's. ARGV: the notes, and the session's life in seconds.
redis.call('APPEND', KEYS[1], ARGV[1])
redis.call('EXPIRE', KEYS[1], ARGV[2])
