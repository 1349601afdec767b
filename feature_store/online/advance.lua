-- Caches rows that were read from the store, each only if it is newer than the one that is here.
-- KEYS: the progress, then the rows. ARGV: the progress as of that read, the version since which these are all
-- the rows that changed, their life in seconds, then the rows.
local function older(a, b)
    -- In halves, because a Lua number can't hold 64 bits.
    local a_high, a_low = struct.unpack('>I4I4', a)
    local b_high, b_low = struct.unpack('>I4I4', b)
    return a_high < b_high or (a_high == b_high and a_low < b_low)
end

local held = redis.call('GET', KEYS[1])
if held and older(ARGV[1], held) then
    -- Later changes have passed through already, and nothing would come to replace an outdated row.
    return
end
for i = 2, #KEYS do
    local version = redis.call('GETRANGE', KEYS[i], 0, 7)
    if version == '' or older(version, ARGV[i + 2]) then
        redis.call('SET', KEYS[i], ARGV[i + 2], 'EX', ARGV[3])
    end
end
if not held or not older(held, ARGV[2]) then
    redis.call('SET', KEYS[1], ARGV[1])
end
