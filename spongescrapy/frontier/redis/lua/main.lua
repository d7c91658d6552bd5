-- Makes sure that the store is the caller's and whole, then runs the call.

local id, name, args = ARGV[1], ARGV[2], decode(ARGV[3])
local saved = redis_call("GET", KEYS[1])

if saved then
  header = decode(saved)
elseif count_keys() > 0 then
  refuse("missing")
elseif name ~= "create" then
  refuse("empty")
else
  header = {
    format = FORMAT,
    id = args.id,
    keys = 0, -- how many of the keys with fixed names there should be
    run = 0,
    ended = false,
    pages = 0,
    spent = 0, -- pages of this allowance
    queued = 0,
    light = 0, -- checks and assets among the queued
    out = 0, -- other URLs on lease
    written = 0,
    crawlers = 0,
    feeders = 0,
    limits_id = "",
    host_limits = {},
  }
end

if header.format > FORMAT then refuse("format " .. header.format .. " " .. FORMAT) end
if id ~= "" and id ~= header.id then refuse("replaced") end
if header.damaged or count_keys() < header.keys then refuse("missing") end
if header.turnover and name ~= "turn_over" then refuse("turnover") end
if reads[name] then return reads[name](args) end

header.format = FORMAT -- Format 2 only adds forms of values, and reads the old ones beside them.
calls.create = reads.identify
local reply = calls[name](args)
save_hosts()
header.keys = count_keys()
local text = cjson.encode(header)
if text ~= saved then redis_call("SET", KEYS[1], text) end
if header.damaged then refuse("missing") end
return reply
