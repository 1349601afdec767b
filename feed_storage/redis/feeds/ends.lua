-- The length and last bytes of each value, which change when a feed gains an entry or a viewer's ties change.
local ends, call = {}, redis.call
for i, key in ipairs(KEYS) do
    ends[i] = call('STRLEN', key) .. call('GETRANGE', key, -32, -1)
end
return ends
