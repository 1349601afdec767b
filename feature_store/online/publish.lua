-- Caches built-in rows, each unless its generation has a newer version. A row begins with those two.
-- ARGV: their life in seconds, then the rows.
local call, unpack, seconds = redis.call, struct.unpack, ARGV[1]
for i = 1, #KEYS do
    -- A newer one is rare, so putting that back costs less than looking first.
    local row = ARGV[i + 1]
    local held = call('SET', KEYS[i], row, 'EX', seconds, 'GET')
    if held and #held >= 16 then
        -- In halves, because a Lua number can't hold 64 bits.
        local held_generation, held_high, held_low = unpack('>c8I4I4', held)
        local generation, high, low = unpack('>c8I4I4', row)
        if held_generation == generation and (held_high > high or (held_high == high and held_low > low)) then
            call('SET', KEYS[i], held, 'EX', seconds)
        end
    end
end
