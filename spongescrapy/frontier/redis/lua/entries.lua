-- The entry of one URL: a JSON array that ../entries.py describes.

local VERDICT, KIND, DEPTH, FLAGS, RANK, ORIGIN, PATH, HOST, HOPS, VIA = 1, 2, 3, 4, 5, 6, 7, 8, 9, 10
local TRIES, SPELLINGS, UNREACHABLE = 11, 13, 17
local EARLIER_VISIT = 14 -- Of a URL that is queued for a replay.

local QUEUED = 0
local PAGE, SITEMAP = 2, 3
local FED, REPLAY = 2, 4
local MAX_SPELLINGS = 4
local REFUSALS = { nofollow = true, out_of_scope = true, excluded = true, too_deep = true, trap = true }

local function has_flag(entry, flag)
  return bit.band(entry[FLAGS], flag) ~= 0
end

local function end_replay(entry)
  entry[FLAGS] = bit.band(entry[FLAGS], bit.bnot(REPLAY))
  entry[EARLIER_VISIT] = nil
end

local ORIGIN_STARTS = { "http://", "https://", "http://www.", "https://www." }
local DEFAULTS = { 0, 0, 0, 0, 0, 0, 0, 0, "", 0, 0, {}, {}, "", 200, cjson.null, false }

-- Spells out an entry that is in the short form.
local function decode_entry(key, text)
  local entry = decode(text)
  local start = ORIGIN_STARTS[entry[ORIGIN]]
  if not start then return entry end
  for field = #entry + 1, entry[VERDICT] == QUEUED and SPELLINGS or UNREACHABLE do entry[field] = DEFAULTS[field] end
  if entry[VERDICT] == 1 then entry[VERDICT] = "fetched" end
  entry[ORIGIN] = start .. string.match(key, "^[^/]*")
  if entry[HOST] == 0 then entry[HOST] = string.match(entry[ORIGIN], "//([^:]*)") end
  return entry
end

local function load_entry(key)
  local text = redis_call("HGET", URLS, key)
  return text and decode_entry(key, text), text
end

local function save_entry(key, entry)
  redis_call("HSET", URLS, key, encode(entry))
end

local function has_payload(entry)
  return type(entry[TRIES]) == "table"
end

local function is_light(entry)
  return entry[KIND] < PAGE
end

local function host_name(entry)
  return entry[HOST] == 0 and string.match(entry[ORIGIN], "//(.*)") or entry[HOST]
end

local function origin_of(url)
  return string.match(url, "^[^/]*/[^/]*/[^/]*") or url
end

local function spellings_of(key, entry)
  if #entry[SPELLINGS] > 0 then return entry[SPELLINGS] end
  return { entry[ORIGIN] .. (entry[PATH] == 0 and string.match(key, "/.*") or entry[PATH]) }
end

local function take_path(entry, other)
  local via = other[VIA]
  if via ~= 0 and entry[ORIGIN] ~= other[ORIGIN] and string.sub(via, 1, 1) == "/" then
    via = "=" .. other[ORIGIN] .. via
  end
  entry[DEPTH], entry[HOPS], entry[VIA] = other[DEPTH], other[HOPS], via
end

local function take_shorter_path(entry, other)
  if other[DEPTH] >= entry[DEPTH] then return false end
  take_path(entry, other)
  return true
end

-- Says whether `other` had an origin that `entry` had room for.
local function take_spellings(key, entry, other)
  if entry[ORIGIN] == other[ORIGIN] and #other[SPELLINGS] == 0 then return false end
  local spellings, origins, grew = spellings_of(key, entry), {}, false
  for _, url in ipairs(spellings) do origins[origin_of(url)] = true end
  for _, url in ipairs(spellings_of(key, other)) do
    if #spellings < MAX_SPELLINGS and not origins[origin_of(url)] then
      spellings[#spellings + 1], origins[origin_of(url)], grew = url, true, true
    end
  end
  if grew then entry[SPELLINGS] = spellings end
  return grew
end
