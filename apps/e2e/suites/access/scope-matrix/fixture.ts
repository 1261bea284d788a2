import { generateId } from '@arda/domain';
import { MessageType, parseEnumName, roster, type messaging } from '@arda/proto';
import type { Connection } from '@arda/sdk';
import { waitUntil, type ScriptedAgent } from '@arda/testing';
import { startScriptedMesh, type ScriptedMesh } from '../../../src/api/scripted-mesh';

export type Scope = 'anonymous' | 'host' | 'read' | 'send' | 'manage' | 'admin' | 'service';

/** The owner of every caller. */
export const OWN_OWNER = 'team-a';
export const OTHER_OWNER = 'team-b';

/** A token, and for a host the agent for which it acts. */
export interface MatrixCaller {
  readonly api: Connection;
  /** The `agent` of a request: the handle of a host's agent, and otherwise empty. */
  readonly agent: string;
}

/** An agent or tool that can send and receive. */
export interface Participant extends MatrixCaller {
  readonly address: string;
  /** The id and name of its host or token. */
  readonly id: string;
  readonly name: string;
}

/** Whose objects a call concerns. */
export interface Target {
  readonly owner: string;
  /** The party to the objects. For the own objects of a host or tool, it is the caller itself. */
  readonly party: Participant;
  /** An agent of `owner` on a host that is not the caller. It is paused, so its messages stay queued. */
  readonly peer: ScriptedAgent;
}

export const createUniqueName = (): string => `n${generateId()}`;

/** Sends a message with the body "private" from `from`, and returns its id once delivery has it. */
export async function sendFrom(
  { mesh }: MatrixFixture,
  from: MatrixCaller,
  draft: Partial<messaging.Draft>,
): Promise<string> {
  const { acceptance } = await from.api.messaging.sendMessage({
    draft: { agent: from.agent, body: 'private', ...draft },
  });
  const id = acceptance?.id ?? '';
  await waitUntil(() => mesh.admin.delivery.getDelivery({ messageId: id }));
  return id;
}

/** Sends a task from the target's party to its peer, and returns its id. */
export const sendTask = (fixture: MatrixFixture, { party, peer }: Target): Promise<string> =>
  sendFrom(fixture, party, { to: peer.address, type: MessageType.TASK_REQUEST });

async function startPausedAgent(mesh: ScriptedMesh, owner: string): Promise<ScriptedAgent> {
  const agent = await (await mesh.host('host', owner)).join('agent', { title: 'private' });
  await agent.pause();
  return agent;
}

function toParticipant({ host, handle, address }: ScriptedAgent): Participant {
  return { api: host.api, agent: handle, address, id: host.id, name: host.name };
}

/** A mesh with two owners, and a third whose messages to them await approval. */
export class MatrixFixture implements AsyncDisposable {
  private constructor(
    readonly mesh: ScriptedMesh,
    readonly service: MatrixCaller,
    /** An agent of the third owner. */
    readonly stranger: Participant,
    private readonly peers: Readonly<Record<string, ScriptedAgent>>,
  ) {}

  static async start(): Promise<MatrixFixture> {
    const mesh = await startScriptedMesh({ env: { ARDA_RATE_BURST: '10000', ARDA_ROOMS_PER_AGENT: '1000' } });
    const service = { api: mesh.connect(mesh.serviceToken), agent: '' };
    return new MatrixFixture(mesh, service, toParticipant(await startPausedAgent(mesh, 'team-c')), {
      [OWN_OWNER]: await startPausedAgent(mesh, OWN_OWNER),
      [OTHER_OWNER]: await startPausedAgent(mesh, OTHER_OWNER),
    });
  }

  createTarget(owner: string, party: Participant): Target {
    return { owner, party, peer: this.peers[owner] as ScriptedAgent };
  }

  /** Enrols a new host of `owner`, and returns its paused agent. */
  async createAgent(owner: string): Promise<Participant> {
    return toParticipant(await startPausedAgent(this.mesh, owner));
  }

  /** Creates a token with `request`, by default of `OWN_OWNER`. */
  async createToken(scope: Scope, request: Partial<roster.CreateTokenRequest> = {}): Promise<Participant> {
    const name = createUniqueName();
    const { token, secret } = await this.mesh.admin.roster.createToken({
      name,
      owner: OWN_OWNER,
      scopes: [parseEnumName(roster.Scope, scope) ?? roster.Scope.UNSPECIFIED],
      ...request,
    });
    return { api: this.mesh.connect(secret), agent: '', address: `${name}@api`, id: token?.id ?? '', name };
  }

  [Symbol.asyncDispose](): PromiseLike<void> {
    return this.mesh[Symbol.asyncDispose]();
  }
}
