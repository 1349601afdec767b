-- Adds jobs to a stream. KEYS: the stream, the set of queued changes. ARGV, for each job: its change, the job.
if redis.call('EXISTS', KEYS[1]) == 0 then
    redis.call('XGROUP', 'CREATE', KEYS[1], 'workers', 0, 'MKSTREAM')
end
for i = 1, #ARGV, 2 do
    if redis.call('SADD', KEYS[2], ARGV[i]) == 1 then
        redis.call('XADD', KEYS[1], '*', 'job', ARGV[i + 1])
    end
end
