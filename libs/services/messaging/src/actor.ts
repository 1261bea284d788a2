import { canManage, isAdmin, isHost, isTool, canReadAll, getToolHandle, type Caller } from '@arda/auth';
import { ArdaError, quote } from '@arda/domain';
import { naming, type Party } from '@arda/proto';
import { getResolvedEntry, lookUpHandles, type Context, type NamingEntry } from './context';

const createNotYourAgentError = (agent: string): ArdaError =>
  new ArdaError(
    'NOT_YOUR_AGENT',
    agent === ''
      ? 'A host must say which of its agents it acts for. Give its handle as `agent`.'
      : `This token cannot act for the agent ${quote(agent)}, which is not its own. A tool leaves \`agent\` empty.`,
  );

/** A token, and the agent for which a host says that it acts. */
export class Actor {
  constructor(
    readonly caller: Caller,
    private readonly agent: string,
  ) {}

  /** Whether it is an agent, and not a whole host, a tool or an operator. */
  get isAgent(): boolean {
    return isHost(this.caller) && this.agent !== '';
  }

  /** The handle that it claims. Only `verify` and `is` check that claim. */
  get handle(): string {
    return this.agent || (isTool(this.caller) ? getToolHandle(this.caller) : '');
  }

  is({ hostId, handle }: Party): boolean {
    return hostId === this.caller.id && (this.agent === '' || handle === this.agent);
  }

  canRead(parties: readonly Party[]): boolean {
    return (
      isAdmin(this.caller) || parties.some((party) => this.is(party) || canManage(this.caller, party.owner))
    );
  }

  canSee(parties: readonly Party[]): boolean {
    return canReadAll(this.caller) || this.canRead(parties);
  }

  verify(entry: NamingEntry | undefined): NamingEntry {
    if (entry?.party.hostId !== this.caller.id) throw createNotYourAgentError(this.agent);
    return entry;
  }

  /** @throws ArdaError `NOT_YOUR_AGENT`, or `AGENT_GONE` if the agent is not in the roster. */
  async getListedParty(context: Context): Promise<Party> {
    const { party, presence } = this.verify((await lookUpHandles(context, [this.handle])).get(this.handle));
    if (presence === naming.Presence.LEFT)
      throw new ArdaError(
        'AGENT_GONE',
        'This agent is not in the roster. Run `arda whoami` to see how it stands.',
      );
    return party;
  }

  /** Returns the agent that `address` means to this actor. */
  async resolveAddress({ naming }: Context, address: string): Promise<Party> {
    const { resolutions } = await naming.resolveBatch({
      // Naming knows only hosts and tools, and a manager may be neither.
      askerHostId: isHost(this.caller) || isTool(this.caller) ? this.caller.id : '',
      queries: [{ address, askerHandle: this.handle }],
    });
    return getResolvedEntry(resolutions[0]).party;
  }
}
