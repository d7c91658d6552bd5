-- The calls that change nothing. They work on a Redis that is full.

local reads = {}

local function hash_of(args)
  return args.space and open_space(args.space) or ({ urls = URLS, history = HISTORY })[args.table]
end

function reads.identify()
  return header.id
end

function reads.get(args)
  return redis_call("HMGET", hash_of(args), unpack(args.keys))
end

local function is_wanted(args, value)
  if args.verdicts then return args.verdicts[string.match(value, '^%["?([%w_]+)')] end
  if args.live_before then return tonumber(string.match(value, "^(%d+) 1") or args.live_before) < args.live_before end
  return true
end

-- Gives the next cursor, then keys and values.
function reads.scan(args)
  local page = redis_call("HSCAN", hash_of(args), args.cursor, "COUNT", STEP)
  local reply = { page[1] }
  for position = 1, #page[2], 2 do
    local key, value = page[2][position], page[2][position + 1]
    if is_wanted(args, value) and (not args.host or host_name(decode_entry(key, value)) == args.host) then
      reply[#reply + 1] = key
      reply[#reply + 1] = args.keys_only and "" or value
    end
  end
  return reply
end

function reads.due_entries(args)
  local times = {}
  for position, index in ipairs(DUE) do times[position] = redis_call("ZMSCORE", index, unpack(args.keys)) end
  return times
end

-- By rank, since an offset into a range of scores takes time in proportion to it.
function reads.due_keys(args)
  local index = DUE[args.group + 1]
  local last = math.min(args.first + args.limit, redis_call("ZCOUNT", index, "-inf", args.latest)) - 1
  return last < args.first and {} or redis_call("ZRANGE", index, args.first, last)
end

function reads.due_count(args)
  return redis_call("ZCARD", DUE[args.group + 1])
end

function reads.read(args)
  return read_log(args.first, args.limit)
end

function reads.status(args)
  local workers, signs = {}, redis_call("ZRANGE", SIGNS, 0, -1, "WITHSCORES")
  for position = 1, #signs, 2 do
    local token = signs[position]
    local worker = load_worker(token)
    workers[#workers + 1] = {
      token = token,
      name = worker.name,
      feeding = worker.feeding,
      coordinator = header.coordinator == token,
      pages = tonumber(redis_call("HGET", SHARES, worker.name) or 0),
      leased = redis_call("HLEN", leases_key(token)),
      silent_for = math.max(0, now - signs[position + 1]) / 1e6,
    }
  end
  return cjson.encode({
    run = describe_run(),
    counters = redis_call("HGETALL", COUNTERS),
    pages = header.pages,
    queued = header.queued,
    leased = redis_call("HLEN", LEASES),
    written = header.written,
    workers = workers,
    shares = redis_call("HGETALL", SHARES),
    hosts = args.top_hosts > 0 and redis_call("ZREVRANGE", SIZES, 0, args.top_hosts - 1, "WITHSCORES") or {},
  })
end
