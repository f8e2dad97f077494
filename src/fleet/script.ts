import { LONGEST_LEASE_MS } from './options.ts';

/** The version of the state in Redis. Every version keeps it in the field `v` of the hash `state`. */
export const FORMAT_VERSION = 1;

/** The keys expire this long after the last exchange, so that the state survives a restart of the whole fleet. */
const KEEP_MS = 120_000;
const MAX_AGREEMENT_BYTES = 4096;

/**
 * The Lua script for one exchange: a heartbeat, a vote, and a compare-and-swap of the agreement. It only stores and
 * counts. `FleetMember` decides what to propose.
 *
 * Keys: state, instances, votes. Arguments: the instance, its lease, its role, the digest of the agreement that it
 * last saw, and what to do if that is unchanged: `keep`, `erase`, or write the JSON that follows as `open` or
 * `closed`.
 */
export const SCRIPT: string = `
local state, instances, votes = KEYS[1], KEYS[2], KEYS[3]
local id, lease, role, seen, change, proposal = unpack(ARGV)
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local function typeOf(key) return redis.call('TYPE', key).ok end

local version = typeOf(state) == 'hash' and redis.call('HGET', state, 'v') or ''
if string.match(version, '^[1-9]%d?%d?$') and tonumber(version) > ${FORMAT_VERSION} then
  local left = redis.call('PTTL', state)
  if left < 0 or left > ${KEEP_MS} then redis.call('PEXPIRE', state, ${KEEP_MS}) end
  return { 'newer', version }
end
for _, key in ipairs(KEYS) do
  local kind = typeOf(key)
  local sound = kind == 'zset'
  if key == state then
    sound = version == '${FORMAT_VERSION}' and redis.call('HSTRLEN', state, 'agreement') <= ${MAX_AGREEMENT_BYTES}
  end
  if kind ~= 'none' and not sound then
    redis.call('UNLINK', key)
    return { 'rubbish', key }
  end
end

-- Redis checks its memory only at a script's first write, and only if that write could take more.
redis.call('HSET', state, 'v', ${FORMAT_VERSION})
local agreement = redis.call('HGET', state, 'agreement') or ''
local current = redis.sha1hex(agreement) == seen

if role == 'listener' then redis.call('ZREM', instances, id) else redis.call('ZADD', instances, now + lease, id) end
-- A vote from an instance that has yet to hear of a recovery would undo it.
if role ~= 'voter' then redis.call('ZREM', votes, id) elseif current then redis.call('ZADD', votes, now + lease, id) end

if current and change ~= 'keep' then
  agreement = proposal
  if change == 'erase' then redis.call('HDEL', state, 'agreement') else redis.call('HSET', state, 'agreement', proposal) end
  if change == 'closed' then redis.call('UNLINK', votes) end
end

for _, key in ipairs({ instances, votes }) do
  redis.call('ZREMRANGEBYSCORE', key, '-inf', now)
  redis.call('ZREMRANGEBYSCORE', key, now + ${LONGEST_LEASE_MS} + 1, '+inf')
end
for _, key in ipairs(KEYS) do redis.call('PEXPIRE', key, ${KEEP_MS}) end
return { 'ok', redis.sha1hex(agreement), agreement, now, redis.call('ZCARD', instances), redis.call('ZCARD', votes) }
`;
