-- Saves what a page added to its session, and renews the session's life.
-- KEYS: snapshot, shown, last page. ARGV: a value for each, or '', and then the life in seconds of each.
for i, command in ipairs({'SET', 'APPEND', 'SET'}) do
    if ARGV[i] ~= '' then
        redis.call(command, KEYS[i], ARGV[i])
    end
    redis.call('EXPIRE', KEYS[i], ARGV[i + 3])
end
