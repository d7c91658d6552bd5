-- Each host's queue, and what becomes of a URL that is found.

-- A score has 53 bits: 10 of rank and 12 of depth, or 22 of priority, and 31 of arrival.
-- Those of checks and assets are negative.
local ARRIVALS, DEPTHS = 2 ^ 31, 2 ^ 12

local function score_of(entry, arrival)
  local order = has_payload(entry) and entry[TRIES][4]
  if type(order) ~= "number" then order = entry[RANK] * DEPTHS + math.min(entry[DEPTH], DEPTHS - 1) end
  local score = order * ARRIVALS + arrival
  return is_light(entry) and score - 2 ^ 53 or score
end

-- A queue lists a key without the authority that its first key had, which a byte stands for.
local function member_of(host, key)
  local stem = host.stem
  return stem and string.sub(key, 1, #stem) == stem and "\1" .. string.sub(key, #stem + 1) or key
end

local function key_of(host, member)
  return host.stem and string.byte(member) == 1 and host.stem .. string.sub(member, 2) or member
end

local function count_ready(host, score, change)
  if score < 0 then host.light = host.light + change else host.heavy = host.heavy + change end
end

local function make_ready(host, key, score)
  if host.light + host.heavy == 0 then
    now = clock() -- A host waits from when it has something to offer. Fresh readings keep a batch's hosts in order.
    rest(host, 0)
    host.stem = string.match(key, "^[^/]*/")
  end
  redis_call("ZADD", queue_key(host.name), score, member_of(host, key))
  count_ready(host, score, 1)
end

local function line_up(host, key, entry)
  host.arrivals = (host.arrivals + 1) % ARRIVALS
  make_ready(host, key, score_of(entry, host.arrivals))
end

local function count_queued(entry, change)
  local host = touch_host(host_name(entry))
  host.size, header.queued = host.size + change, header.queued + change
  if is_light(entry) then header.light = header.light + change end
  return host
end

local function enqueue(key, entry, text, wait)
  redis_call("HSET", URLS, key, text or encode(entry))
  local host = count_queued(entry, 1)
  if wait and wait > 0 then
    redis_call("ZADD", RETRIES, after(wait), key)
  else
    line_up(host, key, entry)
  end
end

-- For a URL that is queued and not leased.
local function dequeue(key, entry)
  local host = count_queued(entry, -1)
  if redis_call("ZREM", queue_key(host.name), member_of(host, key)) == 1 then
    count_ready(host, is_light(entry) and -1 or 0, -1)
  else
    redis_call("ZREM", RETRIES, key)
  end
end

local function line_up_due_retries()
  for _, key in ipairs(redis_call("ZRANGEBYSCORE", RETRIES, "-inf", now, "LIMIT", 0, STEP)) do
    local entry = load_entry(key)
    redis_call("ZREM", RETRIES, key)
    line_up(touch_host(host_name(entry)), key, entry)
  end
end

local function merge_into_queued(key, entry, found, forced)
  local kind, flags, was_light = entry[KIND], entry[FLAGS], is_light(entry)
  entry[KIND], entry[FLAGS] = math.max(kind, found[KIND]), bit.bor(flags, found[FLAGS])
  if forced then end_replay(entry) end
  local moved = take_shorter_path(entry, found) or entry[KIND] > kind
  if forced and has_payload(found) then entry[TRIES], moved = found[TRIES], true end
  if take_spellings(key, entry, found) or moved or entry[FLAGS] ~= flags then save_entry(key, entry) end
  if not moved then return end

  if was_light and not is_light(entry) then header.light = header.light - 1 end
  local host = touch_host(host_name(entry))
  local score = tonumber(redis_call("ZSCORE", queue_key(host.name), member_of(host, key)))
  if score then
    make_ready(host, key, score_of(entry, score % ARRIVALS))
    count_ready(host, score, -1)
  end
end

-- Says whether the URL is to be fetched again.
local function merge_into_visit(key, visit, found, forced, replay)
  local verdict = visit[VERDICT]
  if not forced and (verdict == "marked_done" or verdict == "dropped") then return false end
  local respelled = not forced and visit[UNREACHABLE] and take_spellings(key, visit, found)
  if forced or respelled or found[KIND] > visit[KIND] then
    if respelled then found[SPELLINGS] = visit[SPELLINGS] end
    enqueue(key, found)
    return true
  end
  if take_shorter_path(visit, found) then
    if replay and (visit[KIND] == PAGE or visit[KIND] == SITEMAP) then
      local again = { unpack(visit, 1, SPELLINGS) }
      again[VERDICT], again[FLAGS], again[EARLIER_VISIT] = QUEUED, bit.bor(visit[FLAGS], REPLAY), visit
      enqueue(key, again)
    else
      save_entry(key, visit)
    end
  end
  return false
end

local function deferred_key(key)
  return prefix .. "deferred:" .. key
end

-- Says whether the URL counts as new.
local function admit(key, text, forced, replay)
  local found, entry = decode_entry(key, text), load_entry(key)
  if forced and has_flag(found, REPLAY) then
    end_replay(found)
    text = encode(found)
  end
  if not entry or REFUSALS[entry[VERDICT]] then
    enqueue(key, found, text)
    return true
  end
  if entry[VERDICT] ~= QUEUED then return merge_into_visit(key, entry, found, forced, replay) end
  if redis_call("HEXISTS", LEASES, key) == 1 then
    redis_call("RPUSH", deferred_key(key), cjson.encode({ text, forced, replay }))
  else
    merge_into_queued(key, entry, found, forced)
  end
  return false
end

-- Takes in what was found of a URL while it was leased.
local function admit_deferred(key)
  local deferred = redis_call("LRANGE", deferred_key(key), 0, -1)
  if #deferred > 0 then redis_call("DEL", deferred_key(key)) end
  for _, finding in ipairs(deferred) do admit(key, unpack(decode(finding))) end
end

function calls.drop(args)
  local dropped = 0
  for _, key in ipairs(args.keys) do
    local entry = load_entry(key)
    if entry and entry[VERDICT] == QUEUED and redis_call("HEXISTS", LEASES, key) == 0 then
      dequeue(key, entry)
      end_replay(entry)
      entry[VERDICT] = "dropped"
      if has_payload(entry) then entry[TRIES] = entry[TRIES][1] end
      save_entry(key, entry)
      dropped = dropped + 1
    end
  end
  return dropped
end
