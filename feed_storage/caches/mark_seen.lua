-- Appends post IDs to viewers' seen lists, each of which starts with one tag byte.
-- ARGV: the most bytes to keep, life in seconds, then the packed IDs for each key.
local most = tonumber(ARGV[1])
for i, key in ipairs(KEYS) do
    if redis.call('GETRANGE', key, 0, 0) ~= '=' then
        -- Missing, or being loaded: the next reader loads the list, with these IDs, from the store.
        redis.call('DEL', key)
    elseif redis.call('APPEND', key, ARGV[i + 2]) > most * 1.25 then
        redis.call('SET', key, '=' .. redis.call('GETRANGE', key, -most, -1), 'EX', ARGV[2])
    end
end
