-- Opening and changing runs.

local function write_details(details)
  for name, value in pairs(details) do redis_call("HSET", DETAILS, name, value) end
end

local function describe_run()
  return header.run > 0 and { header.run, header.ended, redis_call("HGETALL", DETAILS) }
end

-- The earlier run's queue may be too long for one call. So `open_run` sets it aside, and every other call is refused
-- until steps of `turn_over` have gone through it. Any client takes those steps, so the opener may die.
function calls.open_run(args)
  if args.number ~= header.run + 1 then return 0 end
  for _, token in ipairs(redis_call("HKEYS", WORKERS)) do evict(token) end
  if header.queued > 0 then redis_call("RENAME", URLS, EARLIER_URLS) end
  if redis_call("EXISTS", RUN_SPACES) == 1 then redis_call("RENAME", RUN_SPACES, LITTER) end
  redis_call("UNLINK", URLS, LOG, BASES, COUNTERS, SHARES, MEMOS, DETAILS)
  renew_allowance()
  write_details(args.details)
  header.run, header.ended, header.pages, header.written = args.number, args.ended, 0, 0
  header.turnover = { cursor = "0", left = header.queued, keep_queue = args.keep_queue }
  return 1
end

-- A cursor means nothing to a Redis that has restarted. So what is done is deleted, and the scan goes round until
-- nothing is left.
local function carry_over_some(turnover)
  local page = redis_call("HSCAN", EARLIER_URLS, turnover.cursor, "COUNT", STEP)
  for position = 1, #page[2], 2 do
    local key, text = page[2][position], page[2][position + 1]
    if string.sub(text, 1, 3) == "[0," then
      local entry = decode_entry(key, text)
      if not turnover.keep_queue and not has_flag(entry, FED) then
        dequeue(key, entry)
      elseif has_flag(entry, REPLAY) then
        end_replay(entry)
        save_entry(key, entry)
      else
        redis_call("HSET", URLS, key, text)
      end
      turnover.left = turnover.left - 1
    end
    redis_call("HDEL", EARLIER_URLS, key)
  end
  turnover.cursor = page[1]
  if redis_call("EXISTS", EARLIER_URLS) == 0 then turnover.left = 0 end
end

-- Says whether steps are left.
function calls.turn_over()
  if not header.turnover then return 0 end
  if header.turnover.left > 0 then carry_over_some(header.turnover) end
  for _, key in ipairs(redis_call("SPOP", LITTER, STEP)) do redis_call("UNLINK", key) end
  if header.turnover.left > 0 or redis_call("EXISTS", LITTER) == 1 then return 1 end
  redis_call("UNLINK", EARLIER_URLS)
  header.turnover = nil
  return 0
end

function calls.update_run(args)
  if args.token then check_in(args.token, true) end
  need_run()
  write_details(args.details)
  if args.ended ~= nil then header.ended = args.ended end
  if args.renew then renew_allowance() end
end
