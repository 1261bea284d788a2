#!lua
-- Applies one KeyUpdate. It fails in a full Redis.
-- KEYS[1]  the key
-- ARGV[1]  its type
-- ARGV[2]  "1" to delete the key first
-- ARGV[3]  its expiry time in ms, or 0
-- ARGV[4]  the number of members to remove
-- ARGV[5…] those members, and then the pairs that read-key-page.lua returned
local REMOVE_COMMANDS = { hash = "HDEL", zset = "ZREM", set = "SREM" }
local key, kind, first_pair = KEYS[1], ARGV[1], 5 + tonumber(ARGV[4])

if ARGV[2] == "1" then redis.call("UNLINK", key) end
for index = 5, first_pair - 1 do redis.call(REMOVE_COMMANDS[kind], key, ARGV[index]) end
for index = first_pair, #ARGV, 2 do
  local member, value = ARGV[index], ARGV[index + 1]
  if kind == "hash" then redis.call("HSET", key, member, value)
  elseif kind == "zset" then redis.call("ZADD", key, value, member)
  elseif kind == "set" then redis.call("SADD", key, member)
  elseif kind == "stream" then redis.call("XADD", key, member, unpack(cjson.decode(value)))
  else redis.call("SET", key, value) end
end
if ARGV[3] ~= "0" then redis.call("PEXPIREAT", key, ARGV[3]) end
