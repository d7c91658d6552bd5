-- Notes. Each space is a hash, and a set lists the hashes that should exist.

local function open_space(space)
  local key, register = prefix .. "notes:" .. space, SPACES
  if string.sub(space, 1, 4) == "run:" then
    key, register = prefix .. "run-notes:" .. header.run .. ":" .. space, RUN_SPACES
  end
  if redis_call("SISMEMBER", register, key) > redis_call("EXISTS", key) then refuse("missing") end
  return key, register
end

local function write_notes(space, notes, command)
  local key, register = open_space(space)
  for name, value in pairs(notes) do
    if value ~= "null" then
      redis_call(command, key, name, value)
    elseif command == "HSET" then
      redis_call("HDEL", key, name)
    end
  end
  redis_call(redis_call("EXISTS", key) == 1 and "SADD" or "SREM", register, key)
  return key
end

function calls.claim(args)
  local key, held = write_notes(args.space, args.values, "HSETNX"), {}
  for name in pairs(args.values) do held[name] = redis_call("HGET", key, name) end
  return cjson.encode(held)
end

function calls.acknowledge(args)
  check_in(args.token, true)
  write_notes("run:cursors", args.cursors, "HSET")
end
