-- Plants a token in each key that is empty. Returns what each then holds: a value, or a token to fill against.
-- ARGV: token, its life in seconds.
local held = {}
for i, key in ipairs(KEYS) do
    held[i] = redis.call('GET', key)
    if not held[i] then
        redis.call('SET', key, ARGV[1], 'EX', ARGV[2])
        held[i] = ARGV[1]
    end
end
return held
