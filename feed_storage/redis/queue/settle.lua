-- Removes jobs that are done. KEYS: the stream, the set of queued changes.
-- ARGV, for each: its ticket, its change, and the job that carries on from it or ''.
for i = 1, #ARGV, 3 do
    -- Nothing is acknowledged if another worker settled it first, or Redis lost it.
    if redis.pcall('XACK', KEYS[1], 'workers', ARGV[i]) == 1 then
        redis.call('XDEL', KEYS[1], ARGV[i])
        if ARGV[i + 2] == '' then
            redis.call('SREM', KEYS[2], ARGV[i + 1])
        else
            redis.call('XADD', KEYS[1], '*', 'job', ARGV[i + 2])
        end
    end
end
