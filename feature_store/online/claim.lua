-- Plants a token in each key that holds neither a token nor a row of its node's generation. Returns how each then
-- begins. A token begins with "?". ARGV: token, its life in seconds, then the generation for each key.
local held = {}
for i, key in ipairs(KEYS) do
    held[i] = redis.call('GETRANGE', key, 0, 7)
    if held[i] ~= ARGV[i + 2] and string.sub(held[i], 1, 1) ~= '?' then
        redis.call('SET', key, ARGV[1], 'EX', ARGV[2])
        held[i] = ARGV[1]
    end
end
return held
