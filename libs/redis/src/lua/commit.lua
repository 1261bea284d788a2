#!lua flags=allow-oom
-- Applies a transaction's writes, unless a hash field that it read has changed.
-- It runs even in a full Redis, because delivering messages frees memory. Messaging refuses sends before that.
-- KEYS     every key that it guards or writes, all with one hash tag, and then the key of that tag's maintenance mode
-- ARGV[1]  the plan, as JSON, which carries many small values faster than ARGV does:
--          absences: [[key, fields], ...]      hash fields that must not exist
--          guards:   [[key, count], ...]       hash fields that must have the values that were read
--          writes:   [[command, key, arguments or their count], ...]
--          `key` indexes KEYS, and is 0 for PUBLISH, whose channel is its first argument
-- ARGV[2…] for each guard, `count` hash fields and then their `count` values;
--          then for each write with a count, its arguments
-- The last ARGV is the id of the latest restore that the caller knows.
-- Returns "committed" | "conflict" | "paused" | "fenced"
local mode, operation_id = string.match(redis.call("GET", KEYS[#KEYS]) or "", "(%a+) (%w+)")
if mode == "paused" or (mode == "fenced" and operation_id ~= ARGV[#ARGV]) then return mode end

-- During a backup, saves what a write is about to change, unless an earlier write has. backup/snapshot.ts reads it.
local function save_old_values(command, key, arguments, first, last)
  local tag = string.match(key, "{.-}")
  local prefix = "arda:scratch:" .. operation_id .. ":"
  local copied_keys, undo_hash = prefix .. "copied:" .. tag, prefix .. "undo:" .. tag
  if redis.call("SISMEMBER", copied_keys, key) == 1 then return end
  -- By command: the key's type, the command that reads a member, the first member's offset, and the step.
  local layout = ({
    HSET = { "hash", "HGET", 0, 2 }, HDEL = { "hash", "HGET", 0, 1 }, HINCRBY = { "hash", "HGET", 0, 2 },
    ZADD = { "zset", "ZSCORE", 1, 2 }, ZREM = { "zset", "ZSCORE", 0, 1 }, ZAPPEND = { "zset", "ZSCORE", 0, 1 },
    SADD = { "set", "SISMEMBER", 0, 1 }, SREM = { "set", "SISMEMBER", 0, 1 },
  })[command]
  if not layout then
    redis.call("COPY", key, prefix .. "copy:" .. key)
    return redis.call("SADD", copied_keys, key)
  end
  for index = first + layout[3], last, layout[4] do
    local field = layout[1] .. " " .. key .. "\0" .. arguments[index]
    if redis.call("HEXISTS", undo_hash, field) == 0 then
      local value = redis.call(layout[2], key, arguments[index])
      redis.call("HSET", undo_hash, field, (value and value ~= 0) and "=" .. value or "")
    end
  end
end

local plan = cjson.decode(ARGV[1])
local position = 2

for _, absence in ipairs(plan.absences) do
  for _, value in ipairs(redis.call("HMGET", KEYS[absence[1]], unpack(absence[2]))) do
    if value then return "conflict" end
  end
end

for _, guard in ipairs(plan.guards) do
  local key, count = KEYS[guard[1]], guard[2]
  local values = redis.call("HMGET", key, unpack(ARGV, position, position + count - 1))
  position = position + count
  for index = 1, count do
    if values[index] ~= ARGV[position] then return "conflict" end
    position = position + 1
  end
end

for _, write in ipairs(plan.writes) do
  local command, key = write[1], KEYS[write[2]]
  local arguments, first, last = write[3], 1, 0
  if type(arguments) == "table" then
    last = #arguments
  else
    arguments, first, last = ARGV, position, position + arguments - 1
    position = last + 1
  end
  if mode == "capturing" and key then save_old_values(command, key, arguments, first, last) end
  if command == "ZAPPEND" then
    local score = redis.call("ZCARD", key)
    for index = first, last do
      score = score + redis.call("ZADD", key, "NX", score, arguments[index])
    end
  elseif command == "RENAME" and redis.call("EXISTS", key) == 0 then
    -- The key has expired since it was listed.
  elseif key then
    redis.call(command, key, unpack(arguments, first, last))
  else
    redis.call(command, unpack(arguments, first, last))
  end
end

return "committed"
