local values, call = {}, redis.call
for i, key in ipairs(KEYS) do
    values[i] = call('GET', key)
end
return values
