-- A feed is a 32-byte header, whose first 8 bytes are its floor, and then 16-byte records in order of arrival.
local HEADER, RECORD = 32, 16
local FULL = HEADER + 500 * RECORD
local HALF = FULL / 2

-- APPEND doubles an allocation that it outgrows. Outgrowing it on purpose at half size leaves room for
-- exactly a full feed, where a full feed written at once would take twice its size from the next APPEND on.
local function write(key, feed, ...)
    if #feed < HALF then
        redis.call('SET', key, feed, ...)
    else
        redis.call('SET', key, string.sub(feed, 1, HALF - 512), ...)
        redis.call('APPEND', key, string.sub(feed, HALF - 511, HALF))
        redis.call('APPEND', key, string.sub(feed, HALF + 1))
    end
end
