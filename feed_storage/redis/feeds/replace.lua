-- Replaces the part of a feed that a reader saw, and keeps what was appended since. Does nothing if that part
-- has changed. ARGV: its length, its SHA-1, the replacement, life in seconds.
local feed, length = redis.call('GET', KEYS[1]), tonumber(ARGV[1])
if feed and redis.sha1hex(string.sub(feed, 1, length)) == ARGV[2] then
    write(KEYS[1], ARGV[3] .. string.sub(feed, length + 1), 'EX', ARGV[4])
end
