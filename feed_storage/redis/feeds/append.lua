-- Appends the entry in ARGV[1] to each feed that exists.

-- Drops the 50 records that came first, and raises the floor to the highest ID among them. An ID is
-- handled as two halves, because it doesn't fit a Lua number.
local function trimmed(feed)
    local low, high = struct.unpack('<I4I4', feed)
    local at = HEADER + 1
    local keep = #feed - (FULL - HEADER) + 50 * RECORD
    -- Flag 4 marks the second record of a repost, which goes with its first.
    while at <= keep or bit.band(string.byte(feed, at + 8), 4) ~= 0 do
        local l, h = struct.unpack('<I4I4', feed, at)
        if h > high or (h == high and l > low) then
            low, high = l, h
        end
        at = at + RECORD
    end
    return struct.pack('<I4I4', low, high) .. string.sub(feed, 9, HEADER) .. string.sub(feed, at)
end

local entry = ARGV[1]
local size, call = #entry, redis.call
for _, key in ipairs(KEYS) do
    local length = call('APPEND', key, entry)
    if length == size then
        call('DEL', key)
    elseif length > FULL then
        write(key, trimmed(call('GET', key)), 'KEEPTTL')
    elseif length >= HALF and length - size < HALF then
        write(key, call('GET', key), 'KEEPTTL')
    end
end
