#!lua flags=allow-oom
-- Compares and sets the maintenance mode of one hash tag, which commit.lua obeys.
-- KEYS[1]  the mode's key
-- ARGV[1]  the expected mode, or "*" for any
-- ARGV[2]  the new mode, or "" for none
-- ARGV[3]  the new mode's lifetime in ms, or 0 if it does not expire
-- Returns 1, or 0 if the mode is not the expected one
if ARGV[1] ~= "*" and redis.call("GET", KEYS[1]) ~= ARGV[1] then return 0 end
if ARGV[2] == "" then redis.call("DEL", KEYS[1])
elseif ARGV[3] == "0" then redis.call("SET", KEYS[1], ARGV[2])
else redis.call("SET", KEYS[1], ARGV[2], "PX", ARGV[3]) end
return 1
