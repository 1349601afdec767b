-- Takes jobs: first those that were taken long ago and never settled, then new ones.
-- ARGV: how many, and how many milliseconds are long ago. Returns {ticket, job, attempt} for each.
local stream, taken = KEYS[1], {}
if redis.call('EXISTS', stream) == 0 then
    return taken
end
for _, late in ipairs(redis.call('XPENDING', stream, 'workers', 'IDLE', ARGV[2], '-', '+', ARGV[1])) do
    local message = redis.call('XCLAIM', stream, 'workers', 'worker', 0, late[1])[1]
    if message then
        taken[#taken + 1] = {message[1], message[2][2], late[4] + 1}
    end
end
local room = ARGV[1] - #taken
local new = room > 0 and redis.call('XREADGROUP', 'GROUP', 'workers', 'worker', 'COUNT', room, 'STREAMS', stream, '>')
for _, message in ipairs(new and new[1][2] or {}) do
    taken[#taken + 1] = {message[1], message[2][2], 1}
end
return taken
