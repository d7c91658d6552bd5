-- What every call shares. The files of this folder are joined into one script: see ../scripts.py.
-- KEYS[1] is the job's header. ARGV is the store's id, the call's name, its arguments as JSON, then its binary data.
-- Redis does not undo a script that fails, so a call refuses before its first write.

local FORMAT = 2
local FIRST_BLOB = 4
local STEP = 500 -- The most items of a long task that one call works on.

local redis_call, decode = redis.call, cjson.decode
local prefix = string.sub(KEYS[1], 1, -#"header" - 1)

local URLS = prefix .. "urls" -- key -> entry, for all that the run knows
local EARLIER_URLS = prefix .. "earlier-urls" -- the run before's, until its queue is carried over
local RETRIES = prefix .. "retries" -- keys by the time when they are due
local LEASES = prefix .. "leases" -- key -> token
local HOSTS = prefix .. "hosts" -- host -> state
local SIZES = prefix .. "sizes" -- hosts by the length of their queues
local CAPPED = prefix .. "capped" -- hosts that have URLs and no allowance
local SPENT = prefix .. "spent" -- host -> pages of this allowance
local MEMOS = prefix .. "memos"
local WORKERS = prefix .. "workers" -- token -> worker
local SIGNS = prefix .. "signs" -- tokens by their last sign of life
local SHARES = prefix .. "shares"
local DETAILS = prefix .. "details"
local COUNTERS = prefix .. "counters"
local LOG = prefix .. "log"
local BASES = prefix .. "bases" -- an entry's number -> the row that it needs, once the history has another
local HISTORY = prefix .. "history"
local DUE = { prefix .. "due:0", prefix .. "due:1", prefix .. "due:2", prefix .. "due:3" } -- each group's keys by time
local SPACES = prefix .. "spaces" -- the names of the keys that hold lasting notes
local RUN_SPACES = prefix .. "run-spaces"
local LITTER = prefix .. "litter" -- the names of keys to delete

-- Hosts with a free slot and URLs to lease, by due time. IDLE ones have no holder.
-- The LIGHT twin of each lists those with checks or assets, which need no allowance.
local IDLE, SHARED, LIGHT = prefix .. "idle", prefix .. "shared", "-light"

local calls = {}
local header

local function encode(value)
  return (string.gsub(cjson.encode(value), "\\/", "/"))
end

-- Times are in microseconds.
local function clock()
  local time = redis_call("TIME")
  return time[1] * 1e6 + time[2]
end

local now = clock()

local function after(seconds)
  return now + math.ceil(math.min(seconds, 1e9) * 1e6)
end

local function refuse(reason)
  error({ err = "SPONGE " .. reason })
end

local function need_run()
  if header.run == 0 then refuse("no-run") end
end

local function count_keys()
  return redis_call(
    "EXISTS", BASES,
    URLS, EARLIER_URLS, RETRIES, LEASES, HOSTS, SIZES, CAPPED, SPENT, MEMOS, WORKERS, SIGNS, SHARES, DETAILS,
    COUNTERS, LOG, HISTORY, SPACES, RUN_SPACES, IDLE, IDLE .. LIGHT, SHARED, SHARED .. LIGHT, unpack(DUE)
  )
end
