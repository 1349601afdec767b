-- Caches built-in rows, each unless its generation already has that version or a newer one.
-- ARGV: the generation, their life in seconds, then the rows.
local generation = ARGV[1]
for i, key in ipairs(KEYS) do
    local held, row = redis.call('GETRANGE', key, 0, 15), ARGV[i + 2]
    local is_newer = string.sub(held, 1, 8) ~= generation
    if not is_newer then
        -- In halves, because a Lua number can't hold 64 bits.
        local held_high, held_low = struct.unpack('>I4I4', held, 9)
        local high, low = struct.unpack('>I4I4', row)
        is_newer = high > held_high or (high == held_high and low > held_low)
    end
    if is_newer then
        redis.call('SET', key, generation .. row, 'EX', ARGV[2])
    end
end
