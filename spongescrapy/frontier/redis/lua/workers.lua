-- Workers, and what they hold.

local function leases_key(token)
  return prefix .. "leases:" .. token -- key -> its score in the queue
end

local function holdings_key(token)
  return prefix .. "holdings:" .. token -- host names
end

local function load_worker(token)
  local text = redis_call("HGET", WORKERS, token)
  return text and decode(text)
end

local function check_in(token, as_coordinator)
  local worker = load_worker(token)
  if not worker or (as_coordinator and header.coordinator ~= token) then refuse("evicted") end
  redis_call("ZADD", SIGNS, now, token)
  return worker
end

local function end_lease(key, entry)
  local host = touch_host(host_name(entry))
  redis_call("HDEL", LEASES, key)
  if not is_light(entry) then host.out, header.out = host.out - 1, header.out - 1 end
  return host
end

local function count_worker(worker, change)
  local role = worker.feeding and "feeders" or "crawlers"
  header[role] = header[role] + change
end

local function evict(token)
  local worker = load_worker(token)
  if not worker then return end
  local leases = redis_call("HGETALL", leases_key(token))
  for position = 1, #leases, 2 do
    local key = leases[position]
    make_ready(end_lease(key, (load_entry(key))), key, tonumber(leases[position + 1]))
    admit_deferred(key)
  end
  for _, name in ipairs(redis_call("SMEMBERS", holdings_key(token))) do
    local host = touch_host(name)
    rest(host, host.holders[token][2])
    host.holders[token] = nil
  end
  redis_call("UNLINK", leases_key(token), holdings_key(token))
  redis_call("HDEL", WORKERS, token)
  redis_call("ZREM", SIGNS, token)
  count_worker(worker, -1)
  if header.coordinator == token then header.coordinator = nil end
end

function calls.join(args)
  need_run()
  for _, token in ipairs(redis_call("HKEYS", WORKERS)) do
    if load_worker(token).name == args.worker.name then evict(token) end
  end
  redis_call("HSET", WORKERS, args.token, encode(args.worker))
  redis_call("ZADD", SIGNS, now, args.token)
  count_worker(args.worker, 1)
  if header.refiling then header.refiling = "0" end -- Workers join again after a restart, which voids the cursor.
end

function calls.leave(args)
  evict(args.token)
end
