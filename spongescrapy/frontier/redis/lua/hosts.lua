-- The state of hosts. A call loads each once, and `save_hosts` writes them back and files them in the indexes.

local hosts, touched = {}, {}

local function queue_key(name)
  return prefix .. "queue:" .. name
end

local function touch_host(name)
  local host = hosts[name]
  if not host then
    local text = redis_call("HGET", HOSTS, name)
    local state = text and decode(text) or { "0", 0, 0, 0, 0, 0, 1, {}, 0, "0" }
    host = {
      name = name,
      due = tonumber(state[1]),
      arrivals = state[2],
      size = state[3], -- queued, leased and waiting for a retry
      light = state[4], -- checks and assets that can be leased
      heavy = state[5], -- other URLs that can be leased
      out = state[6], -- other URLs on lease
      capacity = state[7],
      holders = state[8], -- token -> {slots, delay}
      filed = state[9], -- a bit for each index that lists it
      held_until = state[10],
      stem = state[11], -- see `member_of`
      saved = text,
      saved_due = tonumber(state[1]),
      saved_size = state[3],
    }
    hosts[name] = host
  end
  touched[name] = host
  return host
end

local function rest(host, seconds)
  host.due = math.max(host.due, after(seconds))
end

-- Stops its holders too.
local function hold(host, seconds)
  rest(host, seconds)
  host.held_until = string.format("%.0f", math.max(host.held_until, after(seconds)))
end

local function slots_taken(host)
  local slots = 0
  for _, holder in pairs(host.holders) do slots = slots + holder[1] end
  return slots
end

local function has_host_limits()
  return header.per_host or next(header.host_limits)
end

local function allowance_of(host)
  local limit = header.host_limits[host.name] or header.per_host
  return limit and limit - (redis_call("HGET", SPENT, host.name) or 0) or math.huge
end

local INDEXES = { IDLE, IDLE .. LIGHT, SHARED, SHARED .. LIGHT }
local IS_CAPPED = 16

local function file_host(host)
  local taken, allowance, filed = slots_taken(host), allowance_of(host), 0
  if not next(host.holders) then host.capacity = 1 end
  if taken < host.capacity then
    if host.light > 0 then
      filed = 3
    elseif host.heavy > 0 and allowance > host.out then
      filed = 1
    end
    if next(host.holders) then filed = filed * 4 end
  end
  if host.size > 0 and allowance <= 0 then filed = filed + IS_CAPPED end

  local changed = bit.bxor(filed, host.filed)
  for number, index in ipairs(INDEXES) do
    local mask = bit.lshift(1, number - 1)
    local listed, moved = bit.band(filed, mask) ~= 0, bit.band(changed, mask) ~= 0
    if listed and (moved or host.due ~= host.saved_due) then
      redis_call("ZADD", index, host.due, host.name)
    elseif moved then
      redis_call("ZREM", index, host.name)
    end
  end
  if changed >= IS_CAPPED then redis_call(filed >= IS_CAPPED and "SADD" or "SREM", CAPPED, host.name) end
  if host.size ~= host.saved_size then
    if host.size > 0 then
      redis_call("ZADD", SIZES, host.size, host.name)
    else
      redis_call("ZREM", SIZES, host.name)
    end
  end
  host.filed, host.saved_due, host.saved_size = filed, host.due, host.size
end

local function save_hosts()
  for name, host in pairs(touched) do
    file_host(host)
    -- cjson keeps only 14 digits of a number, so times go as text.
    local text = (host.size > 0 or next(host.holders) or host.due > now) and cjson.encode({
      string.format("%.0f", host.due), host.arrivals, host.size, host.light, host.heavy, host.out, host.capacity,
      host.holders, host.filed, host.held_until, host.stem,
    })
    if not text then
      redis_call("HDEL", HOSTS, name)
    elseif text ~= host.saved then
      redis_call("HSET", HOSTS, name, text)
    end
    host.saved = text
  end
  touched = {}
end

-- After a change of the hosts' limits or allowance, leases file all hosts again, a step at a time.
local function refile_some_hosts()
  local page = redis_call("ZSCAN", SIZES, header.refiling, "COUNT", STEP)
  for position = 1, #page[2], 2 do touch_host(page[2][position]) end
  header.refiling = page[1] ~= "0" and page[1] or nil
end

local function renew_allowance()
  redis_call("UNLINK", SPENT)
  header.spent = 0
  if has_host_limits() then header.refiling = "0" end
end
