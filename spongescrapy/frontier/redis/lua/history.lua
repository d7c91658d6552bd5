-- The history, and the log whose entries are compressed against its rows: see ../compression.py.
-- A row is "RUN LIVE" and its data. Between the two, a base has "@RUN:NUMBER" of its entry.

local function keep_if_base(key)
  local row = redis_call("HGET", HISTORY, key)
  local run, number = string.match(row or "", "^%d+ %d@(%d+):(%d+)")
  if tonumber(run) == header.run then redis_call("HSET", BASES, number, row) end
end

-- The blobs are the rows of `keys`, then the entries. `bases` has the position of the entry for some of the keys.
local function write_history_and_log(keys, forgotten, bases)
  local base_keys = {}
  for index, key in ipairs(keys) do
    local row, position = ARGV[FIRST_BLOB + index - 1], bases[key]
    if position then
      local head = string.match(row, "^%d+ %d")
      row = string.format("%s@%.0f:%.0f", head, header.run, header.written + position) .. string.sub(row, #head + 1)
      base_keys[position] = key
    end
    keep_if_base(key)
    redis_call("HSET", HISTORY, key, row)
  end
  for _, key in ipairs(forgotten) do
    keep_if_base(key)
    redis_call("HDEL", HISTORY, key)
  end
  local before = FIRST_BLOB + #keys - 1
  for position = 1, #ARGV - before do
    header.written = header.written + 1
    local id = string.format("0-%.0f", header.written)
    redis_call("XADD", LOG, id, "data", ARGV[before + position], "base", base_keys[position] or "")
  end
end

-- Gives three values for each entry: its data, and the key and the row of its base.
local function read_log(first, limit)
  local reply = {}
  for _, entry in ipairs(redis_call("XRANGE", LOG, first, "+", "COUNT", limit)) do
    local name, data, _, key = unpack(entry[2])
    if name == "entry" then data, key = " " .. data, "" end -- Format 1 compressed nothing here.
    local row = key ~= "" and (redis_call("HGET", BASES, string.sub(entry[1], 3)) or redis_call("HGET", HISTORY, key))
    reply[#reply + 1], reply[#reply + 2], reply[#reply + 3] = data, key, row or ""
  end
  return reply
end
