#!lua flags=no-writes
-- Reads one page of a key of any type, as pairs of a member and its value.
-- KEYS[1]  the key
-- ARGV[1]  the cursor that the previous page returned, or "0"
-- ARGV[2]  the page ends with the pair that reaches this many bytes
-- Returns {type, expiry time in ms or a negative number, next cursor or "0", {member, value, ...}}
local PAIR_OVERHEAD_BYTES = 256
local key, cursor, max_bytes = KEYS[1], ARGV[1], tonumber(ARGV[2])
local kind = redis.call("TYPE", key).ok
local entries, bytes = {}, 0

local function add_pair(member, value)
  entries[#entries + 1] = member
  entries[#entries + 1] = value
  bytes = bytes + #member + #value + PAIR_OVERHEAD_BYTES
end

local SCAN_COMMANDS = { hash = "HSCAN", zset = "ZSCAN", set = "SSCAN" }
repeat
  if SCAN_COMMANDS[kind] then
    -- One value may have several megabytes, so each step is as small as possible.
    local reply = redis.call(SCAN_COMMANDS[kind], key, cursor, "COUNT", 1)
    local items = reply[2]
    cursor = reply[1]
    for index = 1, #items, kind == "set" and 1 or 2 do
      add_pair(items[index], kind == "set" and "" or items[index + 1])
    end
  elseif kind == "stream" then
    local entry = redis.call("XRANGE", key, cursor == "0" and "-" or "(" .. cursor, "+", "COUNT", 1)[1]
    cursor = entry and entry[1] or "0"
    if entry then add_pair(entry[1], cjson.encode(entry[2])) end
  elseif kind == "string" then
    add_pair("", redis.call("GET", key))
  elseif kind == "none" then
    cursor = "0"
  else
    return redis.error_reply("ERR a backup cannot hold the " .. kind .. " " .. key)
  end
until cursor == "0" or bytes >= max_bytes

return { kind, redis.call("PEXPIRETIME", key), cursor, entries }
