import { ARDA_VERSION } from '@arda/domain';
import { ROOM, type BenchmarkFixture } from './fixture';
import { measureMedian, type Timing } from './timing';

/** Process start-up time dominates the variance, so more rounds would not improve the result. */
const ROUND_COUNT = 3;
/** An agent with less than one page of deliveries, so that listing them scans every delivery record. */
const LOW_TRAFFIC_AGENT = 'away-agent-4@away';

/** Creates a timing of one command, which must print the expected text and nothing on stderr. */
function createCommandTiming(
  getInvocation: (fixture: BenchmarkFixture) => [commandLine: string, expected: string],
): Timing {
  return (fixture) => {
    const [commandLine, expected] = getInvocation(fixture);
    return measureMedian(
      {
        call: () => fixture.daemonHost.ardactl(...commandLine.split(' ')),
        check: ({ stdout, stderr }) => stderr === '' && stdout.includes(expected),
      },
      ROUND_COUNT,
    );
  };
}

/**
 * The read-only commands, each timed as a whole process on the daemon's host. Ids are those of the oldest
 * message.
 */
export const ARDACTL_TIMINGS: Readonly<Record<string, Timing>> = {
  '--version': createCommandTiming(() => ['--version', ARDA_VERSION]),
  status: createCommandTiming(({ busyAgent }) => ['status', busyAgent.address]),
  doctor: createCommandTiming(() => ['doctor', 'is connected']),
  allow: createCommandTiming(() => ['allow', 'Nothing waits']),
  agents: createCommandTiming(() => ['agents', 'away-agent-0@away']),
  'agents WORDS': createCommandTiming(({ worker }) => [
    `agents list retry ${worker.address}`,
    worker.address,
  ]),
  hosts: createCommandTiming(() => ['hosts', 'crowd']),
  tokens: createCommandTiming(() => ['tokens', 'entry-0']),
  invites: createCommandTiming(() => ['invites', 'invited-0']),
  owners: createCommandTiming(() => ['owners', 'default']),
  audit: createCommandTiming(() => ['audit', 'admin']),
  rooms: createCommandTiming(() => ['rooms', `#${ROOM}`]),
  'rooms show': createCommandTiming(({ busyAgent }) => [`rooms show ${ROOM}`, busyAgent.address]),
  'rooms read': createCommandTiming(() => [`rooms read ${ROOM}`, `to #${ROOM}`]),
  tasks: createCommandTiming(() => ['tasks', 'open']),
  'tasks show ID': createCommandTiming(({ threadId }) => [`tasks show ${threadId}`, threadId]),
  'tasks show SHORT-ID': createCommandTiming(({ threadId }) => [
    `tasks show ${threadId.slice(0, 10)}`,
    threadId,
  ]),
  deliveries: createCommandTiming(() => ['deliveries', 'not_delivered']),
  'deliveries --agent': createCommandTiming(() => [
    `deliveries list --agent ${LOW_TRAFFIC_AGENT}`,
    LOW_TRAFFIC_AGENT,
  ]),
  'deliveries show ID': createCommandTiming(({ threadId }) => [`deliveries show ${threadId}`, threadId]),
  'deliveries show SHORT-ID': createCommandTiming(({ threadId }) => [
    `deliveries show ${threadId.slice(0, 10)}`,
    threadId,
  ]),
};
