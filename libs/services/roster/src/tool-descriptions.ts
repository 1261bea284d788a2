import { canListOwner, getToolHandle, tokenRecords, type Caller } from '@arda/auth';
import { API_HOST, ArdaError, checkDescriptionField } from '@arda/domain';
import { roster } from '@arda/proto';
import { getPageSize } from '@arda/service-runtime';
import type { RosterView } from './roster-view';
import * as keys from './store/keys';
import type { ToolRecord } from './store/records';
import type { RosterStore } from './store/roster-store';
import { putToolRecord } from './tool-records';

const DESCRIPTION_FIELDS = ['role', 'tools', 'model'] as const;

/**
 * Applies `request` to the description of the tool `caller`, and returns the result.
 * @throws ArdaError `INVALID_ARGUMENT` if a field is not one short line; `UNAUTHENTICATED` if the token is revoked.
 */
export function describeTool(
  store: RosterStore,
  caller: Caller,
  request: roster.DescribeToolRequest,
): Promise<roster.Description> {
  const { id, name, owner } = caller;
  const handle = getToolHandle(caller);
  return store.redis.transact(async (tx) => {
    // Reading the token makes a concurrent revocation conflict, so that no description outlives its token.
    const token = await tx.get(tokenRecords, (await tx.get(keys.tokenHashesByName, name)) ?? '');
    if (token?.id !== id) throw new ArdaError('UNAUTHENTICATED', `The token "${name}" has been revoked.`);
    const previous = await tx.get(keys.toolDescriptions, name);
    const description = roster.Description.create(
      request.clear || previous?.id !== id ? {} : previous.description,
    );
    for (const field of DESCRIPTION_FIELDS) {
      description[field] = request[field]?.trim() ?? description[field];
      checkDescriptionField(field, description[field]);
    }
    const isEmpty = DESCRIPTION_FIELDS.every((field) => description[field] === '');
    putToolRecord(
      store,
      tx,
      name,
      isEmpty ? undefined : { id, name, owner, handle, description, changedAt: tx.now },
    );
    return description;
  });
}

function matchesWords({ name, handle, description }: ToolRecord, words: readonly string[]): boolean {
  const getFields = (): string[] => [
    `@${name}@${API_HOST}`,
    `@${name}.${handle}`,
    'tool',
    ...DESCRIPTION_FIELDS.map((field) => description[field]),
  ];
  return words.every((word) => getFields().some((field) => field.toLowerCase().includes(word.toLowerCase())));
}

/** Returns, by name, the first page of the described tools that match `request`. A tool has no status. */
export function listTools(
  view: RosterView,
  caller: Caller,
  request: roster.ListAgentsRequest,
): roster.Agent[] {
  const { withTools, pageToken, host, statuses, handle, handles, words, owner: ownerFilter } = request;
  const selectsOnlyAgents =
    !['', API_HOST].includes(host) || handle !== '' || statuses.length + handles.length > 0;
  if (!withTools || pageToken !== '' || selectsOnlyAgents) return [];
  const pageSize = getPageSize(request);
  const tools: roster.Agent[] = [];
  for (const record of view.toolsByName) {
    const { id, name, owner, changedAt } = record;
    if (!canListOwner(caller, owner) || (ownerFilter ?? owner) !== owner || !matchesWords(record, words))
      continue;
    const fields = {
      address: `${name}@${API_HOST}`,
      host: API_HOST,
      hostId: id,
      kind: 'tool',
      status: roster.AgentStatus.UNKNOWN,
    };
    if (
      tools.push(roster.Agent.create({ ...record, ...fields, changedAt: new Date(changedAt) })) === pageSize
    )
      break;
  }
  return tools;
}
