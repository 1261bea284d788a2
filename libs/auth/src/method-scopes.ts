import { ArdaError } from '@arda/domain';
import { blob, delivery, messaging, naming, roster, getEnumName } from '@arda/proto';
import type { Caller } from './caller';

/** The scopes of which a caller needs at least one, or "public" for a method that needs no token. */
export type MethodAccess = readonly roster.Scope[] | 'public';

/** `action` completes "may not" in the `WRONG_SCOPE` message. */
type Rule = readonly [access: MethodAccess, action: string];

interface Definition {
  readonly fullName: string;
  readonly methods: Record<string, { readonly name: string }>;
}

const { ADMIN, HOST, MANAGE, READ, SEND, SERVICE } = roster.Scope;
const anyone = [HOST, READ, SEND, MANAGE, ADMIN];
const participants = [HOST, SEND, ADMIN];
const administrators = [MANAGE, ADMIN];
const participantsAndManagers = [HOST, SEND, MANAGE, ADMIN];
const internal: Rule = [[SERVICE], 'make the calls of the services among themselves'];

/** Returns `rules` keyed by method path. The type of `rules` requires an entry for each method of the service. */
function listRules<Service extends Definition>(
  { fullName, methods }: Service,
  rules: Record<keyof Service['methods'], Rule>,
): [string, Rule][] {
  return Object.entries(methods).map(([key, { name }]) => [`/${fullName}/${name}`, rules[key] as Rule]);
}

const RULES: ReadonlyMap<string, Rule> = new Map([
  ...listRules(roster.RosterServiceDefinition, {
    report: [[HOST], "report a host's agents"],
    listAgents: [anyone, 'list agents'],
    watchAgents: [anyone, 'watch agents'],
    describeTool: [[SEND, ADMIN], 'describe a tool'],
    getCaller: [anyone, 'ask about itself'],
    spendTicket: [anyone, 'sign in'],
    createInvite: [administrators, 'invite a host'],
    listInvites: [administrators, 'list invites'],
    withdrawInvites: [administrators, 'withdraw invites'],
    enroll: ['public', 'enrol a host'],
    listIssuers: ['public', 'list issuers'],
    startSignIn: ['public', 'start a sign-in'],
    finishSignIn: ['public', 'finish a sign-in'],
    exchangeToken: ['public', 'exchange an identity token'],
    signOut: ['public', 'sign out'],
    listHosts: [[READ, MANAGE, ADMIN], 'list hosts'],
    revokeHost: [[HOST, MANAGE, ADMIN], 'revoke a host'],
    createToken: [administrators, 'create a token'],
    listTokens: [administrators, 'list tokens'],
    backup: [[ADMIN], 'back up the mesh'],
    restore: [[ADMIN], 'restore the mesh'],
    getRestore: [[ADMIN], 'look up a restore'],
    revokeToken: [administrators, 'revoke a token'],
    applyPolicy: [[ADMIN], 'change the policy'],
    getPolicy: [[READ, ADMIN], 'read the policy'],
    checkPolicy: [anyone, 'check the policy'],
    listOwners: [administrators, 'list owners'],
    offboardOwner: [administrators, 'offboard an owner'],
    reinstateOwner: [[ADMIN], 'reinstate an owner'],
    listAuditEvents: [administrators, 'read the audit log'],
  }),
  ...listRules(naming.NamingServiceDefinition, {
    resolve: [anyone, 'resolve an address'],
    resolveBatch: internal,
    registerHost: internal,
    retireHost: internal,
    openLease: internal,
    renewLeases: internal,
    closeLease: internal,
    setAgents: internal,
    watchRetirements: internal,
  }),
  ...listRules(messaging.MessagingServiceDefinition, {
    sendMessage: [participants, 'send a message'],
    send: [participants, 'send messages'],
    getMessage: [anyone, 'look up a message'],
    checkMessages: [[HOST], "check on a host's messages"],
    getQuota: [participants, 'read its quota'],
    listThread: [anyone, 'read a thread'],
    cancel: [participantsAndManagers, 'cancel a message or task'],
    listTasks: [anyone, 'list tasks'],
    countOpenTasks: [[HOST, READ, SEND, ADMIN], 'count open tasks'],
    watchTask: [anyone, 'watch a task'],
    watchTasks: [anyone, 'watch tasks'],
    remind: [[HOST], 'remind an agent of its tasks'],
    eraseMessage: [administrators, 'erase a message'],
    createRoom: [participantsAndManagers, 'create a room'],
    deleteRoom: [administrators, 'delete a room'],
    listRooms: [anyone, 'list rooms'],
    getRoom: [anyone, "see a room's members"],
    joinRoom: [participants, 'join a room'],
    leaveRoom: [participants, 'leave a room'],
    inviteToRoom: [participants, 'invite to a room'],
    readRoom: [participantsAndManagers, 'read a room'],
    addRoomMember: [administrators, 'add a member to a room'],
    removeRoomMember: [administrators, 'remove a member from a room'],
    postAsOperator: [administrators, 'post as the operator'],
    listAuditEvents: [administrators, 'read the audit log'],
    authorizeDownload: internal,
    inspectReferences: internal,
  }),
  ...listRules(delivery.DeliveryServiceDefinition, {
    attach: [participants, 'receive mail'],
    confirm: [[SEND, ADMIN], "confirm a tool's mail"],
    listDeliveries: [anyone, 'list deliveries'],
    getDelivery: [anyone, 'look up a delivery'],
    findMessageIds: [anyone, 'look up an id'],
    release: [participantsAndManagers, 'release a held message'],
    purge: [participantsAndManagers, 'refuse a waiting message'],
    requeue: [participantsAndManagers, 'requeue a message'],
    listSenderDecisions: [participantsAndManagers, 'list approvals and denials'],
    deleteSenderDecision: [participantsAndManagers, 'delete an approval or a denial'],
    getTraffic: [[READ, ADMIN], 'see the traffic'],
    listAuditEvents: [administrators, 'read the audit log'],
    enqueue: internal,
    inspect: internal,
    recall: internal,
    closeHost: internal,
    watchSetbacks: internal,
  }),
  ...listRules(blob.BlobServiceDefinition, {
    upload: [participants, 'upload an attachment'],
    download: [participantsAndManagers, 'download an attachment'],
    copyAttachment: [participants, 'attach a received file'],
    checkErasures: [participants, 'check for erased attachments'],
    exportContent: [[ADMIN], 'back up attachments'],
    importContent: [[ADMIN], 'restore attachments'],
    retain: internal,
    erase: internal,
  }),
]);

export const METHOD_ACCESS: ReadonlyMap<string, MethodAccess> = new Map(
  [...RULES].map(([path, [access]]) => [path, access]),
);

function formatAccessHint(access: readonly roster.Scope[]): string {
  const granted = access.filter((scope) => scope !== HOST && scope !== SERVICE);
  if (granted.length > 0)
    return `Ask the mesh's admin for a token with the scope ${formatScopes(granted, 'or')}.`;
  return access.includes(HOST)
    ? "Only an enrolled host's daemon does that."
    : "The API's reference shows what each scope opens.";
}

function formatScopes(scopes: readonly roster.Scope[], conjunction: 'and' | 'or'): string {
  return scopes.map((scope) => getEnumName(roster.Scope, scope)).join(` ${conjunction} `);
}

/**
 * Checks the caller's `scopes` against the rule for the method `path`.
 * @throws ArdaError `WRONG_SCOPE` if no scope matches, or if `path` has no rule.
 */
export function authorize(path: string, { scopes }: Caller): void {
  const [access, action]: Rule = RULES.get(path) ?? [[], 'make this call'];
  if (access === 'public' || access.some((scope) => scopes.includes(scope))) return;
  throw new ArdaError(
    'WRONG_SCOPE',
    `A token with the scope ${formatScopes(scopes, 'and')} may not ${action}. ${formatAccessHint(access)}`,
  );
}
