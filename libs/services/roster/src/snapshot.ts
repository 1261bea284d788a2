import {
  AGENT_NAME,
  ArdaError,
  LIMITS,
  PANE_ID,
  RESERVED_NAMES,
  SESSION_NAME,
  quote,
  toSafeLine,
  toSafeText,
} from '@arda/domain';
import { roster } from '@arda/proto';
import type { AgentState } from './store/records';

const { WORKING, IDLE, DONE, BLOCKED, UNKNOWN } = roster.AgentStatus;
const AGENT_KEY = /^[\x21-\x7e]{1,128}$/;
const KIND_CHARACTERS = 40;

/**
 * Validates the keys, names, sessions and pane ids of `agents`. `toAgentState` sanitizes their display text.
 * @throws ArdaError `LIMIT_EXCEEDED` above `agentsPerHost`; `INVALID_ARGUMENT`, `INVALID_NAME`, `RESERVED_NAME` or
 *   `NAME_TAKEN` for an invalid agent.
 */
export function checkSnapshot(agents: readonly roster.ReportedAgent[], agentsPerHost: number): void {
  if (agents.length > agentsPerHost * 2 || agents.filter(({ left }) => !left).length > agentsPerHost) {
    throw new ArdaError(
      'LIMIT_EXCEEDED',
      `This snapshot has ${agents.length} agents, and a host may have ${agentsPerHost}. End some, or have an operator raise ARDA_AGENTS_PER_HOST.`,
    );
  }
  const seen = new Set<string>();
  const isFirst = (value: string): boolean => !seen.has(value) && Boolean(seen.add(value));
  for (const { key, name, session, paneId, left } of agents) {
    if (!AGENT_KEY.test(key) || !isFirst(key))
      throw new ArdaError('INVALID_ARGUMENT', `The agent key ${quote(key)} is malformed or duplicated.`);
    if (name !== '' && !AGENT_NAME.test(name))
      throw new ArdaError('INVALID_NAME', `${quote(name)} is not a valid name for an agent.`);
    if (RESERVED_NAMES.includes(name)) throw new ArdaError('RESERVED_NAME', `"${name}" is reserved.`);
    if (session !== '' && !SESSION_NAME.test(session))
      throw new ArdaError('INVALID_ARGUMENT', `${quote(session)} is not a Herdr session's name.`);
    if (paneId !== '' && !PANE_ID.test(paneId))
      throw new ArdaError('INVALID_ARGUMENT', `${quote(paneId)} is not a Herdr pane id.`);
    if (name !== '' && !left && !isFirst(`${session} ${name}`))
      throw new ArdaError('NAME_TAKEN', `Two agents of one session are named "${name}".`);
  }
}

export function toAgentState(agent: roster.ReportedAgent, address: string): AgentState {
  const toDescriptionField = (text = ''): string => toSafeLine(text, LIMITS.descriptionCharacters);
  const { role, tools, model } = agent.description ?? {};
  return {
    name: agent.name,
    address,
    kind: toSafeLine(agent.kind, KIND_CHARACTERS),
    session: agent.session,
    paneId: agent.paneId,
    status: [WORKING, IDLE, DONE, BLOCKED].includes(agent.status) ? agent.status : UNKNOWN,
    namedBy: agent.namedBy === roster.NamedBy.USER ? roster.NamedBy.USER : roster.NamedBy.AUTO,
    title: toSafeLine(agent.title, LIMITS.titleCharacters),
    // Spaces are significant in `cwd`, so they are not collapsed as in `title`.
    cwd: toSafeText(agent.cwd.slice(0, LIMITS.cwdCharacters)).replace(/[\n\t]/g, ' '),
    repository: toSafeLine(agent.repository ?? '', LIMITS.titleCharacters) || undefined,
    branch: toSafeLine(agent.branch ?? '', LIMITS.titleCharacters) || undefined,
    description: {
      role: toDescriptionField(role),
      tools: toDescriptionField(tools),
      model: toDescriptionField(model),
    },
  };
}
