import { DEFAULT_ATTACHMENT_LIMITS, DEFAULT_LOOP_LIMITS } from '@arda/domain';
import {
  parseCount,
  parsePercentage,
  parsePositiveDuration,
  defineSetting,
  parseSize,
  type SharedConfig,
  type SettingValues,
} from '@arda/service-runtime';

export const MESSAGING_SETTINGS = {
  ratePerSecond: defineSetting(
    'ARDA_RATE_LIMIT',
    '10',
    parseCount,
    'The messages a second that one agent or tool may send.',
  ),
  rateBurst: defineSetting('ARDA_RATE_BURST', '50', parseCount, 'How many it may send at once.'),
  quotaBytes: defineSetting(
    'ARDA_QUOTA',
    '256MiB',
    parseSize,
    'What the messages of one host or token may take. Bodies of its ended messages are evicted to stay below it.',
  ),
  quotaShare: defineSetting(
    'ARDA_QUOTA_SHARE',
    '20%',
    parsePercentage,
    "The share of Redis's `maxmemory` that caps `ARDA_QUOTA`, so that one sender cannot fill Redis.",
  ),
  evictAbove: defineSetting(
    'ARDA_EVICT_ABOVE',
    '75%',
    parsePercentage,
    "The share of Redis's `maxmemory` above which ended messages are evicted, from the largest senders first.",
  ),
  minRetentionMs: defineSetting(
    'ARDA_MIN_RETENTION',
    '10m',
    parsePositiveDuration,
    "How long a message's record and idempotency key are kept even while Redis is above `ARDA_EVICT_ABOVE`.",
  ),
  attachmentLimit: defineSetting(
    'ARDA_ATTACHMENTS',
    String(DEFAULT_ATTACHMENT_LIMITS.fileCount),
    parseCount,
    'The most attachments of one message.',
  ),
  roomMemberLimit: defineSetting('ARDA_ROOM_MEMBERS', '1000', parseCount, 'The most members of one room.'),
  roomLimit: defineSetting('ARDA_ROOMS', '10000', parseCount, 'The most rooms.'),
  ownerRoomLimit: defineSetting(
    'ARDA_ROOMS_PER_OWNER',
    '2000',
    parseCount,
    "The most rooms created by one owner's agents and tools.",
  ),
  agentRoomLimit: defineSetting(
    'ARDA_ROOMS_PER_AGENT',
    '100',
    parseCount,
    'The most rooms created by one agent or tool.',
  ),
  loopLimit: defineSetting(
    'ARDA_LOOP_LIMIT',
    String(DEFAULT_LOOP_LIMITS.loopLimit),
    parseCount,
    "The depth of a chain of wakes above which its messages wait. A task's answer restores its requester's depth.",
  ),
  wakeBudget: defineSetting(
    'ARDA_WAKE_BUDGET',
    String(DEFAULT_LOOP_LIMITS.wakeBudget),
    parseCount,
    'The wakes in one chain, results included, after which its messages wait.',
  ),
  defaultDeadlineMs: defineSetting(
    'ARDA_DEFAULT_DEADLINE',
    '7d',
    parsePositiveDuration,
    'The deadline of a task that is sent without one.',
  ),
  absenceNoticeMs: defineSetting(
    'ARDA_ABSENCE_NOTICE',
    '5m',
    parsePositiveDuration,
    'How long an assignee is gone, or leaves a reminder unanswered, before its requester is notified.',
  ),
  absenceLimitMs: defineSetting(
    'ARDA_ABSENCE_LIMIT',
    '24h',
    parsePositiveDuration,
    'How long an agent is gone before its tasks fail and it leaves its rooms.',
  ),
};

export type MessagingConfig = SettingValues<typeof MESSAGING_SETTINGS> &
  Pick<SharedConfig, 'retentionMs' | 'outageGraceMs' | 'refuseAbove'>;
