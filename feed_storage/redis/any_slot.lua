#!lua flags=allow-cross-slot-keys
-- Declared keys must share one slot of a cluster. Keys from all over one node come as arguments instead, after
-- their count, and this sorts them out for the script that follows.
local KEYS, ARGV = KEYS, ARGV
if #KEYS == 0 then
    local given, count = ARGV, tonumber(ARGV[1])
    KEYS, ARGV = {}, {}
    for i = 1, count do
        KEYS[i] = given[i + 1]
    end
    for i = count + 2, #given do
        ARGV[i - count - 1] = given[i]
    end
end
