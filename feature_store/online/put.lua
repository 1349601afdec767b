-- Caches rows of users' views, each unless the one that is here is newer. Their versions are microseconds,
-- which a Lua number holds. ARGV: their life in seconds, then the rows.
for i, key in ipairs(KEYS) do
    local version = redis.call('GETRANGE', key, 0, 7)
    if version == '' or struct.unpack('>I8', version) <= struct.unpack('>I8', ARGV[i + 1]) then
        redis.call('SET', key, ARGV[i + 1], 'EX', ARGV[1])
    end
end
