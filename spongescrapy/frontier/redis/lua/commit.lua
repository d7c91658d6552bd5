-- Makes a batch true.

local function settle(token, worker, key, text, retry_in, is_page)
  if redis_call("HDEL", leases_key(token), key) == 0 then return end
  local leased, outcome = load_entry(key), decode_entry(key, text)
  local host = end_lease(key, leased)
  count_queued(leased, -1)

  local earlier = leased[EARLIER_VISIT]
  if outcome[VERDICT] == QUEUED then
    if earlier and has_flag(outcome, REPLAY) then outcome[EARLIER_VISIT], text = earlier, nil end
    enqueue(key, outcome, text, retry_in)
  elseif earlier and has_flag(outcome, REPLAY) then
    take_path(earlier, outcome)
    save_entry(key, earlier)
  else
    redis_call("HSET", URLS, key, text)
  end

  if is_page then
    header.pages, header.spent = header.pages + 1, header.spent + 1
    redis_call("HINCRBY", SPENT, host.name, 1)
    redis_call("HINCRBY", SHARES, worker.name, 1)
  end
  admit_deferred(key)
end

local function mark(key, text)
  local entry = load_entry(key)
  if entry and not REFUSALS[entry[VERDICT]] then return false end
  redis_call("HSET", URLS, key, text)
  return true
end

local function keep_refusal(key, text)
  local entry = load_entry(key)
  if not entry or (REFUSALS[entry[VERDICT]] and entry[DEPTH] > decode(text)[DEPTH]) then
    redis_call("HSET", URLS, key, text)
  end
end

local function release(token, name, due_in, memo)
  if redis_call("SREM", holdings_key(token), name) == 0 then return end
  local host = touch_host(name)
  host.holders[token] = nil
  rest(host, due_in)
  if memo == "{}" then redis_call("HDEL", MEMOS, name) else redis_call("HSET", MEMOS, name, memo) end
end

local function set_due(key, group, at)
  for position, index in ipairs(DUE) do
    if position - 1 == group then redis_call("ZADD", index, at, key) else redis_call("ZREM", index, key) end
  end
end

-- The blobs are the history's rows, then the log's entries. Gives the number of new URLs.
function calls.commit(batch)
  for space in pairs(batch.notes) do open_space(space) end
  local token, new = batch.token, 0
  local worker = token and check_in(token)
  if batch.needs_run then need_run() end

  for _, outcome in ipairs(batch.outcomes) do settle(token, worker, unpack(outcome)) end
  for _, task in ipairs(batch.found) do
    if admit(task[1], task[2], false, batch.replay) then new = new + 1 end
  end
  for _, task in ipairs(batch.forced) do
    if admit(task[1], task[2], true, batch.replay) then new = new + 1 end
  end
  for _, visit in ipairs(batch.marked) do
    if mark(visit[1], visit[2]) then new = new + 1 end
  end
  for _, visit in ipairs(batch.refused) do keep_refusal(visit[1], visit[2]) end

  write_history_and_log(batch.history, batch.forgotten, batch.bases)
  for _, entry in ipairs(batch.due) do set_due(unpack(entry)) end

  for name, amount in pairs(batch.counters) do redis_call("HINCRBY", COUNTERS, name, amount) end
  for space, notes in pairs(batch.notes) do write_notes(space, notes, "HSET") end
  for name, seconds in pairs(batch.holds) do hold(touch_host(name), seconds) end
  for _, parting in ipairs(batch.releases) do release(token, unpack(parting)) end
  return new
end
