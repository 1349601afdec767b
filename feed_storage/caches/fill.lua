-- Fills each key that still holds its token. A change since the claim has deleted the token.
-- ARGV, for each key: token, value, life in seconds.
for i, key in ipairs(KEYS) do
    if redis.call('GET', key) == ARGV[3 * i - 2] then
        redis.call('SET', key, ARGV[3 * i - 1], 'EX', ARGV[3 * i])
    end
end
