-- Notes how far a node has been sent the rows of each partition, and returns the node's state: its generation, then
-- the rank and schema of its edition. A node that has missed some rows, or has an older edition, gets a new generation.
-- KEYS: the state, and the marks by partition. ARGV: a new state, then for each partition: its number, the mark that
-- the node should have, and its next.
local state = redis.call('GET', KEYS[1])
local rank, held_rank = struct.unpack('>I8', ARGV[1], 9), state and struct.unpack('>I8', state, 9) or -1
if held_rank > rank then
    return state
end
local is_outdated = held_rank < rank
if is_outdated then
    redis.call('DEL', KEYS[2])
end
for i = 2, #ARGV, 3 do
    local is_behind = tonumber(redis.call('HGET', KEYS[2], ARGV[i]) or 0) < tonumber(ARGV[i + 1])
    if is_behind or ARGV[i + 1] ~= ARGV[i + 2] then
        redis.call('HSET', KEYS[2], ARGV[i], ARGV[i + 2])
    end
    is_outdated = is_outdated or is_behind
end
if is_outdated then
    redis.call('SET', KEYS[1], ARGV[1])
    return ARGV[1]
end
return state
