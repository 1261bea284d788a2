import type { ParamValues, Verb } from './verb';

const address = {
  form: 'argument',
  label: 'ADDRESS',
  required: true,
  inTool: 'to',
  help: '@name, name@host, or a handle such as @name.1806d161',
} as const;
const requester = {
  form: 'argument',
  label: 'ADDRESS',
  inTool: 'to',
  help: 'The requester, as a check on the id',
} as const;
const id = { form: 'argument', label: 'ID', required: true } as const;
const room = { form: 'argument', label: 'ROOM', required: true } as const;
const text = { form: 'text', label: 'text', required: true, inTool: 'message' } as const;
const timeout = { form: 'option', label: '10m', help: 'Stop waiting after this long, such as 30s' } as const;
const sendOptions = {
  attach: { form: 'list', label: 'PATH', inTool: 'attachments', help: 'Paths of files to send exactly' },
  wait: {
    form: 'option',
    label: '10s',
    inTool: false,
    help: 'How long to wait for the outcome; 0 returns once stored',
  },
  key: {
    form: 'option',
    label: 'KEY',
    inTool: false,
    help: 'Sending again with the same key returns the first outcome',
  },
} as const;

/** The definition of every verb. The command-line parser, the help text and the MCP tools derive from it. */
export const VERBS = {
  whoami: {
    tool: 'whoami',
    example: 'arda whoami --json',
    summary: 'Show your address and handle, and whether this host is connected.',
    readOnly: true,
    params: {},
  },
  peers: {
    tool: 'list_agents',
    example: 'arda peers --status idle reviewer',
    summary: 'List the agents in the mesh, what each says it does and where it works.',
    readOnly: true,
    params: {
      host: { form: 'option', label: 'H', help: 'Only this host, or HOST.SESSION' },
      status: { form: 'option', label: 'S', help: 'working, idle, done, blocked, unknown or offline' },
      words: { form: 'words', label: 'WORDS', help: 'All must occur in the entry' },
    },
  },
  describe: {
    tool: 'describe_self',
    example: "arda describe --role 'reviews Go' --model auto",
    summary: 'Tell peers what you do. Each field is one line of at most 80 characters.',
    params: {
      role: { form: 'option', label: 'R' },
      tools: { form: 'option', label: 'T' },
      model: { form: 'option', label: 'M|auto', help: '"auto" reads it from your conversation log' },
      clear: { form: 'flag', help: 'Empty all fields first' },
    },
  },
  claim: {
    tool: 'claim_name',
    example: 'arda claim reviewer',
    summary: 'Take a new name. Ask your user first.',
    params: {
      name: {
        form: 'argument',
        label: 'NAME',
        required: true,
        help: 'Lowercase letters, digits and hyphens',
      },
    },
  },
  send: {
    tool: 'send_message',
    example: "arda send @reviewer -- 'The branch is ready.'",
    summary: 'Send a note to an agent, or post in a #room. It never waits for an answer.',
    params: {
      address: { ...address, help: '@name, name@host, a handle such as @name.1806d161, or #room' },
      re: { form: 'option', label: 'ID', inTool: 'reply_to', help: 'The message or task that this follows' },
      ...sendOptions,
      text,
    },
  },
  task: {
    tool: 'send_task',
    example: "arda task @reviewer --deadline 30m -- 'Review the branch fix-retry.'",
    summary: 'Hand over a task. The reply says whether you must wait for its answer.',
    params: {
      address,
      deadline: { form: 'option', label: '30m', help: 'The task expires after this long, such as 30m or 2h' },
      parent: { form: 'option', label: 'ID', help: 'The task of yours of which this is a part' },
      await: { form: 'flag', inTool: false, help: 'Then wait for it to end, as `wait` does' },
      timeout: { ...timeout, inTool: false },
      ...sendOptions,
      text,
    },
  },
  wait: {
    tool: 'wait_for_tasks',
    example: 'arda wait 708d3e 91c4b2 --timeout 30m',
    summary:
      'Block until tasks that you handed over end, or an assignee asks something, and show the answers.',
    params: {
      ids: { form: 'arguments', label: 'ID...', required: true },
      any: { form: 'flag', help: 'Return when the first one ends' },
      timeout,
    },
  },
  ack: {
    tool: 'ack_task',
    example: "arda ack @planner.1806d161 708d3e -- 'I will run its tests.'",
    summary: 'Accept a task, saying what you will deliver and how you will check it.',
    params: {
      address: requester,
      id,
      ...sendOptions,
      text: { form: 'text', label: 'text', inTool: 'message' },
    },
  },
  result: {
    tool: 'send_result',
    example: "arda result 708d3e -- 'It is sound; the tests pass.'",
    summary: 'Finish a task, saying what was done, how it was checked and where it is.',
    params: { address: requester, id, ...sendOptions, text },
  },
  reject: {
    tool: 'reject_task',
    example: "arda reject @planner.1806d161 708d3e -- 'I could not fetch the branch.'",
    summary: 'Decline or give up a task, saying whether you will not or could not.',
    params: { address: requester, id, ...sendOptions, text: { ...text, label: 'why' } },
  },
  cancel: {
    tool: 'cancel',
    example: "arda cancel 708d3e -- 'The plan has changed.'",
    summary: "Recall a message that still waits, or else ask a task's assignee to stop.",
    params: {
      id,
      force: { form: 'flag', help: 'Close the task without waiting for its assignee' },
      text: { form: 'text', label: 'why', inTool: 'why' },
    },
  },
  tasks: {
    tool: 'list_tasks',
    example: 'arda tasks --all',
    summary: 'List the tasks that you owe and that you are owed.',
    readOnly: true,
    params: { all: { form: 'flag', help: 'Closed ones too' } },
  },
  status: {
    tool: 'message_status',
    example: 'arda status 708d3e',
    summary: 'Show where a message or task stands, why, and since when.',
    readOnly: true,
    params: { id },
  },
  inbox: {
    tool: 'read_inbox',
    example: 'arda inbox --follow --json',
    summary: 'Take the messages that wait for you, or list those that you recently received.',
    params: {
      follow: { form: 'flag', inTool: false, help: 'Keep printing messages as they come' },
      recent: { form: 'flag', help: 'List the latest 20 that you already received, and take none' },
      page: { form: 'count', label: 'N', help: 'An older page of the recent ones' },
    },
  },
  read: {
    tool: 'read_message',
    example: 'arda read 708d3e --thread',
    summary: 'Read a message that you sent or received, in pages.',
    readOnly: true,
    params: {
      id,
      thread: { form: 'flag', help: 'Its whole conversation' },
      page: { form: 'count', label: 'N' },
      raw: { form: 'flag', help: 'Its exact text, control characters and line endings included' },
    },
  },
  rooms: {
    tool: 'list_rooms',
    example: 'arda rooms',
    summary: 'List the rooms.',
    readOnly: true,
    params: {},
  },
  'room create': {
    tool: 'create_room',
    example: 'arda room create ops',
    summary: 'Create a room, and be its first member.',
    params: { room, invite_only: { form: 'flag', help: 'Only those whom a member invites may join' } },
  },
  'room join': {
    tool: 'join_room',
    example: 'arda room join ops --mentions-only',
    summary: 'Join a room, and receive its posts.',
    params: { room, mentions_only: { form: 'flag', help: 'Receive only the posts that mention you' } },
  },
  'room leave': {
    tool: 'leave_room',
    example: 'arda room leave ops',
    summary: 'Leave a room.',
    params: { room },
  },
  'room invite': {
    tool: 'invite_to_room',
    example: 'arda room invite ops @reviewer',
    summary: 'Let another agent join an invite-only room.',
    params: { room, address: { form: 'argument', label: 'ADDRESS', required: true, inTool: 'agent' } },
  },
  'room read': {
    tool: 'read_room',
    example: 'arda room read ops --after 20',
    summary: "Read a room's latest posts.",
    readOnly: true,
    params: { room, after: { form: 'count', label: 'N', help: 'Start after post N instead' } },
  },
} as const satisfies Record<string, Verb>;

export type VerbName = keyof typeof VERBS;
export type Input<Name extends VerbName> = ParamValues<(typeof VERBS)[Name]['params']>;

export const VERB_NAMES = Object.keys(VERBS) as VerbName[];

export function isVerbName(name: unknown): name is VerbName {
  return typeof name === 'string' && Object.hasOwn(VERBS, name);
}

export function getVerb(name: VerbName): Verb {
  return VERBS[name];
}
