-- Notes that a relay is alive, and forgets those that have been absent. KEYS: the set of relays.
-- ARGV: its name, and how many milliseconds are an absence. Returns its rank by name, and the number of relays.
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
redis.call('ZADD', KEYS[1], now, ARGV[1])
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now - ARGV[2])
local names, rank = redis.call('ZRANGE', KEYS[1], 0, -1), 0
for _, name in ipairs(names) do
    if name < ARGV[1] then
        rank = rank + 1
    end
end
return {rank, #names}
