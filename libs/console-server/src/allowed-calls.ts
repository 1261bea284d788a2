import { METHOD_ACCESS } from '@arda/auth';
import { delivery, messaging, roster } from '@arda/proto';

/** The RPCs that the console proxies, by service. The mesh checks the token's scope on each call. */
export const ALLOWED_CALLS = {
  roster: [
    'getCaller',
    'listAgents',
    'listHosts',
    'revokeHost',
    'createInvite',
    'listInvites',
    'withdrawInvites',
    'createToken',
    'listTokens',
    'revokeToken',
    'listOwners',
    'listAuditEvents',
    'getPolicy',
    'checkPolicy',
    'applyPolicy',
  ],
  messaging: [
    'getMessage',
    'listThread',
    'listTasks',
    'cancel',
    'listRooms',
    'getRoom',
    'readRoom',
    'createRoom',
    'deleteRoom',
    'addRoomMember',
    'removeRoomMember',
    'postAsOperator',
  ],
  delivery: [
    'listDeliveries',
    'getDelivery',
    'getTraffic',
    'release',
    'purge',
    'requeue',
    'listSenderDecisions',
    'deleteSenderDecision',
  ],
} as const;

export type AllowedCall = (typeof ALLOWED_CALLS)[keyof typeof ALLOWED_CALLS][number];

function getMethodPaths<Name extends AllowedCall>(
  names: readonly Name[],
  service: { fullName: string; methods: Record<NoInfer<Name>, { name: string }> },
): [AllowedCall, string][] {
  return names.map((name) => [name, `/${service.fullName}/${service.methods[name].name}`]);
}

/** Returns the members of `ALLOWED_CALLS` that `scopes` permit. The UI offers only these. */
export function listPermittedCalls(scopes: readonly roster.Scope[]): AllowedCall[] {
  return [
    ...getMethodPaths(ALLOWED_CALLS.roster, roster.RosterServiceDefinition),
    ...getMethodPaths(ALLOWED_CALLS.messaging, messaging.MessagingServiceDefinition),
    ...getMethodPaths(ALLOWED_CALLS.delivery, delivery.DeliveryServiceDefinition),
  ].flatMap(([name, path]) => {
    const access = METHOD_ACCESS.get(path) ?? [];
    return access === 'public' || access.some((scope) => scopes.includes(scope)) ? [name] : [];
  });
}
