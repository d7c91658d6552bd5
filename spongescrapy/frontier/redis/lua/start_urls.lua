#!lua flags=allow-oom
-- Reads or removes the first items of the start-URL key, in scrapy-redis's order. A script of its own.

local key = KEYS[1]
local kind = redis.call("TYPE", key).ok

if ARGV[1] == "peek" then
  local count, items = tonumber(ARGV[2]), {}
  if kind == "list" then items = redis.call("LRANGE", key, 0, count - 1) end
  if kind == "set" then items = redis.call("SRANDMEMBER", key, count) end
  if kind == "zset" then items = redis.call("ZREVRANGE", key, 0, count - 1) end
  return { kind, unpack(items) }
end

if kind == "set" or kind == "zset" then
  redis.call(kind == "set" and "SREM" or "ZREM", key, unpack(ARGV, 2))
  return {}
end

-- Only the head is searched. An item that new pushes have moved further stays, and is passed over as seen later.
local head, taken = redis.call("LRANGE", key, 0, 2 * #ARGV), {}
for position = 2, #ARGV do taken[ARGV[position]] = true end
for _, item in ipairs(head) do
  if taken[item] then redis.call("LREM", key, 1, item) end
end
return {}
