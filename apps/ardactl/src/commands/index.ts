import type { Command } from 'commander';
import type { ToolVerbName } from './verbs';

type CommandLoader = () => Promise<{
  registerCommand(program: Command, createProgram: () => Promise<Command>): void;
}>;

const createVerbLoader =
  (verb: ToolVerbName): CommandLoader =>
  async () => {
    const { registerVerb } = await import('./verbs');
    return { registerCommand: (program) => registerVerb(program, verb) };
  };
const TOOL_VERB_NAMES = ['send', 'task', 'wait', 'inbox', 'ack', 'result', 'reject', 'describe'] as const;

/** Command loaders, grouped by `ardactl --help` heading. Only the invoked command's module is loaded. */
export const COMMANDS: Readonly<Record<string, Readonly<Record<string, CommandLoader>>>> = {
  'Run a mesh:': {
    demo: () => import('./demo'),
    up: () => import('./up'),
    down: () => import('./down'),
    status: () => import('./status'),
    doctor: () => import('./doctor'),
    dashboard: () => import('./dashboard'),
    autostart: () => import('./autostart'),
  },
  'Connect this machine:': {
    enroll: () => import('./enroll'),
    setup: () => import('./setup'),
    run: () => import('./run'),
    daemon: () => import('./daemon'),
    trust: () => import('./trust'),
    leave: () => import('./leave'),
  },
  "Decide what reaches this machine's agents:": {
    pause: () => import('./pause'),
    resume: () => import('./resume'),
    allow: () => import('./allow'),
    deny: () => import('./deny'),
  },
  'Operate a mesh:': {
    hosts: () => import('./hosts'),
    agents: () => import('./agents'),
    tasks: () => import('./tasks'),
    deliveries: () => import('./deliveries'),
    rooms: () => import('./rooms'),
    policy: () => import('./policy'),
    tokens: () => import('./tokens'),
    invites: () => import('./invites'),
    owners: () => import('./owners'),
    audit: () => import('./audit'),
    backup: () => import('./backup'),
    restore: () => import('./restore'),
    login: () => import('./login'),
    logout: () => import('./logout'),
  },
  'Send and receive as a tool:': Object.fromEntries(
    TOOL_VERB_NAMES.map((verb) => [verb, createVerbLoader(verb)]),
  ),
  'Other:': {
    serve: () => import('./serve'),
    completion: () => import('./completion'),
    'get-redis': () => import('./get-redis'),
  },
};
