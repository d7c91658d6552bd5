-- Hands out hosts and URLs.

local function adopt_host_limits(demand)
  if demand.limits_id == header.limits_id then return end
  header.limits_id, header.per_host, header.host_limits = demand.limits_id, demand.per_host, demand.host_limits
  header.refiling = "0"
end

local function pages_to_lease(demand)
  return (demand.pages or math.huge) - header.spent - header.out
end

-- Adds each lease's entry and history to `blobs`, and gives their keys.
local function lease_urls(demand, host, wanted, blobs)
  local light = math.min(wanted, host.light)
  local room = math.min(pages_to_lease(demand), allowance_of(host) - host.out)
  local heavy = math.max(0, math.min(wanted - light, host.heavy, room))
  local keys = {}
  if header.ended or light + heavy <= 0 then return keys end
  if redis_call("ZCARD", queue_key(host.name)) ~= host.light + host.heavy then
    header.damaged = true
    return keys
  end

  local popped = redis_call("ZPOPMIN", queue_key(host.name), light + heavy)
  for position = 1, #popped, 2 do
    local key = key_of(host, popped[position])
    redis_call("HSET", LEASES, key, demand.token)
    redis_call("HSET", leases_key(demand.token), key, popped[position + 1])
    keys[#keys + 1] = key
    blobs[#blobs + 1] = redis_call("HGET", URLS, key)
    blobs[#blobs + 1] = redis_call("HGET", HISTORY, key) or ""
  end
  host.light, host.heavy = host.light - light, host.heavy - heavy
  host.out, header.out = host.out + heavy, header.out + heavy
  return keys
end

local function grant(host, slots, memo, keys)
  return { host.name, slots, math.max(0, host.held_until - now) / 1e6, memo or "{}", keys }
end

local function answer_ask(demand, blobs, name, urls, slots, capacity, delay)
  local host = touch_host(name)
  local holder = host.holders[demand.token]
  if not holder then return grant(host, 0, nil, {}) end
  host.capacity = capacity
  holder[1], holder[2] = math.min(slots, holder[1] + math.max(0, capacity - slots_taken(host))), delay
  return grant(host, holder[1], nil, lease_urls(demand, host, urls, blobs))
end

local function take_host(token, host, keys)
  local delay = 0 -- Until it asks for itself, a worker rests the host as long as the others would.
  for _, holder in pairs(host.holders) do delay = math.max(delay, holder[2]) end
  host.holders[token] = { 1, delay }
  redis_call("SADD", holdings_key(token), host.name)
  return grant(host, 1, redis_call("HGET", MEMOS, host.name), keys)
end

local function index_suffix(demand)
  return pages_to_lease(demand) > 0 and "" or LIGHT
end

local function due_hosts(demand, suffix, wanted)
  local due, latest = {}, now - demand.overdue * 1e6
  local own = redis_call("SCARD", holdings_key(demand.token))
  for index, count in pairs({ [IDLE] = wanted, [SHARED] = wanted + own }) do
    local listed = redis_call("ZRANGEBYSCORE", index .. suffix, "-inf", latest, "WITHSCORES", "LIMIT", 0, count)
    for position = 1, #listed, 2 do due[#due + 1] = { listed[position], tonumber(listed[position + 1]) } end
  end
  table.sort(due, function(one, other) return one[2] < other[2] end)
  return due
end

local function grant_new_hosts(demand, grants, blobs)
  local wanted = demand.new_hosts
  repeat
    local suffix = index_suffix(demand)
    for _, listed in ipairs(due_hosts(demand, suffix, wanted)) do
      if wanted == 0 or index_suffix(demand) ~= suffix then break end
      if redis_call("SISMEMBER", holdings_key(demand.token), listed[1]) == 0 then
        local host = touch_host(listed[1])
        local keys = lease_urls(demand, host, math.max(1, demand.urls_each), blobs)
        if #keys > 0 then grants[#grants + 1], wanted = take_host(demand.token, host, keys), wanted - 1 end
      end
    end
    save_hosts()
  until wanted == 0 or index_suffix(demand) == suffix -- When the allowance runs out, checks and assets remain.
end

local function seconds_to_next_due(demand)
  if header.refiling then return 0 end
  local soonest, suffix = math.huge, index_suffix(demand)
  for index, from in pairs({ [IDLE .. suffix] = now + 1, [SHARED .. suffix] = now + 1, [RETRIES] = 0 }) do
    local first = redis_call("ZRANGEBYSCORE", index, from, "+inf", "WITHSCORES", "LIMIT", 0, 1)
    soonest = math.min(soonest, tonumber(first[2]) or math.huge)
  end
  return soonest < math.huge and math.max(0, soonest - now) / 1e6 or nil
end

local function is_drained(demand, host_count)
  if header.feeders > 0 or header.light > 0 or redis_call("EXISTS", LEASES) == 1 then return false end
  if demand.pages and header.spent >= demand.pages then return true end
  if header.refiling or redis_call("SCARD", CAPPED) < host_count then return false end
  local pushed = demand.start_urls_type or redis_call("TYPE", demand.start_urls_key).ok
  return pushed ~= "list" and pushed ~= "set" and pushed ~= "zset"
end

-- Gives the offer as JSON, then two blobs for each lease.
function calls.lease(demand)
  local token, grants, reply = demand.token, {}, { "" }
  local worker = check_in(token)
  for _, silent in ipairs(redis_call("ZRANGEBYSCORE", SIGNS, "-inf", now - demand.timeout * 1e6 - 1)) do
    evict(silent)
  end
  if worker.may_lead and not header.coordinator then header.coordinator = token end
  if not worker.feeding then adopt_host_limits(demand) end
  if header.refiling then refile_some_hosts() end
  line_up_due_retries()

  for _, ask in ipairs(demand.asks) do
    grants[#grants + 1] = answer_ask(demand, reply, unpack(ask))
  end
  save_hosts()
  if demand.new_hosts > 0 and not worker.feeding and not header.ended then grant_new_hosts(demand, grants, reply) end

  local host_count = redis_call("ZCARD", SIZES)
  reply[1] = cjson.encode({
    grants = grants,
    next_due = seconds_to_next_due(demand),
    hosts_waiting = not header.ended and redis_call("ZCOUNT", IDLE .. index_suffix(demand), "-inf", now) > 0,
    hosts = host_count,
    workers = header.crawlers,
    drained = is_drained(demand, host_count),
    coordinator = header.coordinator == token,
    written = header.written,
    run = describe_run(),
    counters = redis_call("HGETALL", COUNTERS),
  })
  return reply
end
