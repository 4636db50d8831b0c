-- Makes one change to a store, whole or not at all. valkey.go describes the keys.
--
-- A client sends a change again if its connection is cut, so each one is harmless twice. For a claim or an append,
-- that takes the call's random word, which the index keeps.
--
-- A full server refuses a script only at its first write, and only if that can add memory. So bytes are written
-- first, and are refused. A name alone begins with a removal, and gets through: a full store must still take
-- revocations, and the marks of the gc that empties it.
local index, file, other = KEYS[1], KEYS[2], KEYS[3]
local change, name, word, argument = ARGV[1], ARGV[2], ARGV[3], ARGV[4]

local function split(path)
  local folder, base = string.match(path, '^(.*)/([^/]*)$')
  return folder or '', base or path
end

-- What a name's member of the index begins with.
local function member(path)
  local folder, base = split(path)
  return folder .. '|' .. base .. '|'
end

local function first(start)
  return redis.call('ZRANGEBYLEX', index, '[' .. start, '(' .. start .. '\255', 'LIMIT', 0, 1)[1]
end

local function unlist(path)
  redis.call('ZREMRANGEBYLEX', index, '[' .. member(path), '(' .. member(path) .. '\255')
end

local function list(path, size)
  local now = redis.call('TIME')
  unlist(path)
  redis.call('ZADD', index, 0, member(path) .. table.concat({ size, now[1], now[2], word }, ' '))
  local folder = split(path)
  if folder ~= '' and not first(member(folder)) then
    list(folder, -1)
  end
end

local function remove(path, key)
  redis.call('UNLINK', key)
  unlist(path)
end

local known = first(member(name))
local repeated = known and string.sub(known, -#word) == word

if change == 'folder' and not known then
  list(name, -1)
elseif change == 'save' then
  redis.call('SET', file, argument)
  list(name, #argument)
elseif change == 'begin' then -- an upload in several pieces, which a killed agent may leave behind
  redis.call('SETRANGE', other, argument - 1, '\0')
  redis.call('EXPIRE', other, 600)
elseif (change == 'piece' or change == 'finish') and not repeated and redis.call('EXISTS', other) == 0 then
  return 'evicted'
elseif change == 'piece' then
  redis.call('SETRANGE', other, argument, ARGV[5])
  redis.call('EXPIRE', other, 600)
elseif change == 'finish' and not repeated then
  redis.call('RENAME', other, file)
  redis.call('PERSIST', file)
  list(name, redis.call('STRLEN', file))
elseif change == 'append' and not repeated then
  list(name, redis.call('APPEND', file, argument))
elseif change == 'claim' and not repeated then
  if known then
    return 'taken'
  end
  list(name, 0)
elseif change == 'mark' then
  if not known then
    list(name, 0)
  end
  if argument ~= '' then
    remove(argument, other)
  end
elseif change == 'remove' then
  if first(name .. '|') then
    return 'taken'
  end
  remove(name, file)
elseif change == 'forget' and redis.call('EXISTS', file) == 0 then -- its bytes were evicted
  remove(name, file)
end
-- A user may lack the right to publish. Waiters then poll.
redis.pcall('PUBLISH', index .. ':' .. string.match(name, '^[^.]*'), '')
return 'done'
