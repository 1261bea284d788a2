import {
  API_HOST,
  ArdaError,
  formatDuration,
  parseAddress,
  quote,
  type HostQualifier,
  type Reason,
} from '@arda/domain';
import { compareByKey } from '@arda/service-runtime';
import type { NameCache } from './name-cache';
import { MAX_SUGGESTIONS, findSimilarNames } from './similar-names';
import type { NameBinding } from './store/records';

/** The caller of a name resolution. For a tool or a read-only token, `hostId` identifies the token. */
export interface ResolverCaller {
  readonly hostId: string;
  readonly owner: string;
}

export interface AddressQuery {
  readonly address: string;
  readonly askerHandle?: string;
}

const MAX_CHOICES = 10;
/** Limits the searches for suggestions in one batch, because each scans all names. */
const MAX_SEARCHES_PER_CALL = 5;
const PEERS_HINT = 'Run `arda peers` to see who is here.';

export interface ResolvedAddress extends NameBinding {
  /** When the name or pane id was bound to the agent. Undefined for a handle, which is never rebound. */
  readonly heldSince?: number;
  readonly inherited?: boolean;
}

/** Resolves addresses for one `caller` at the time `now`. */
export class Resolver {
  private searchCount = 0;

  constructor(
    private readonly cache: NameCache,
    private readonly caller: ResolverCaller,
    private readonly now: number,
  ) {}

  /**
   * Returns the agent that `address` identifies.
   * @throws ArdaError `INVALID_ADDRESS`, `UNKNOWN_NAME`, `UNKNOWN_HOST`, `AGENT_GONE`, `HOST_OFFLINE` or
   *   `AMBIGUOUS_ADDRESS`.
   */
  async resolve({ address: text, askerHandle = '' }: AddressQuery): Promise<ResolvedAddress> {
    const address = parseAddress(text);
    if (address.form === 'room')
      throw new ArdaError(
        'INVALID_ADDRESS',
        `${quote(text)} is a room, and an agent is needed here. ${PEERS_HINT}`,
      );
    if (address.form === 'handle') return this.resolveHandle(address.handle, text);

    const binding =
      address.form === 'pane'
        ? await this.resolvePane(address.paneId, address.hostQualifier, askerHandle)
        : address.hostQualifier
          ? this.resolveQualifiedName(address.name, address.hostQualifier)
          : this.resolveBareName(address.name);
    const { agent, host } = binding;
    const { name, nameSince, paneId, paneSince, inherited } = agent;
    const [nameOrPaneId, heldSince] = address.form === 'pane' ? [paneId, paneSince] : [name, nameSince];
    return { agent, host, heldSince, inherited: inherited.includes(nameOrPaneId) };
  }

  private async resolveHandle(handle: string, text: string): Promise<NameBinding> {
    const binding = await this.cache.getBinding(handle);
    if (!binding && (await this.cache.hasTombstone(handle)))
      throw new ArdaError(
        'AGENT_GONE',
        `${quote(text)} has been gone for longer than the mesh keeps records. ${PEERS_HINT}`,
      );
    if (!binding)
      throw new ArdaError('UNKNOWN_NAME', `No agent has the handle ${quote(text)}. ${PEERS_HINT}`);
    if (binding.host.retiredAt !== undefined)
      throw new ArdaError('AGENT_GONE', `${quote(text)} is gone: its host was revoked. ${PEERS_HINT}`);
    if (binding.agent.leftAt !== undefined) {
      throw new ArdaError(
        'AGENT_GONE',
        `${quote(text)} left ${formatDuration(this.now - binding.agent.leftAt)} ago. ${PEERS_HINT}`,
      );
    }
    return binding;
  }

  private resolveBareName(name: string): NameBinding {
    const bindings = this.cache
      .listBindingsOnHost(this.caller.hostId, name)
      .filter(({ host }) => !host.toolHandle);
    const others: NameBinding[] = [];
    for (const binding of this.cache.listBindingsByOwner(this.caller.owner, name)) {
      if (binding.host.id !== this.caller.hostId) others.push(binding);
      if (others.length > MAX_CHOICES) break;
    }
    bindings.push(...others.sort((a, b) => a.agent.address.localeCompare(b.agent.address)));
    if (bindings.length === 0) {
      throw this.createUnknownError(
        'UNKNOWN_NAME',
        `No agent is named "${name}" on your owner's hosts.`,
        () => [
          ...this.listAddressesByName(name),
          ...findSimilarNames(name, this.cache.listNamesByOwner(this.caller.owner)).map(
            (similarName) => `@${similarName}`,
          ),
        ],
      );
    }
    const binding = requireSingleBinding(bindings, `@${name}`);
    const { host, agent } = binding;
    if (host.offlineSince !== undefined) {
      throw new ArdaError(
        'HOST_OFFLINE',
        `The only agent named "${name}" is on ${host.name}, which has been offline for ${formatDuration(this.now - host.offlineSince)}. Write to ${agent.address} to queue the message for its return.`,
        { choices: [agent.address] },
      );
    }
    return binding;
  }

  private resolveQualifiedName(name: string, hostQualifier: HostQualifier): NameBinding {
    if (hostQualifier.host === API_HOST) {
      const tool = hostQualifier.session ? undefined : this.cache.findTool(name);
      if (tool) return tool;
      throw this.createUnknownError('UNKNOWN_NAME', `No tool holds an API token named "${name}".`, () =>
        this.listAddressesByName(name),
      );
    }
    const hostId = this.getHostId(hostQualifier, name);
    const bindings = filterBySession(this.cache.listBindingsOnHost(hostId, name), hostQualifier.session);
    if (bindings.length > 0)
      return requireSingleBinding(bindings, `${name}@${formatHostQualifier(hostQualifier)}`);
    throw this.createUnknownError(
      'UNKNOWN_NAME',
      `No agent on ${formatHostQualifier(hostQualifier)} is named "${name}".`,
      () => [
        ...this.listAddressesByName(name),
        ...findSimilarNames(name, this.cache.listNamesOnHost(hostId)).map(
          (similarName) => `${similarName}@${hostQualifier.host}`,
        ),
      ],
    );
  }

  private async resolvePane(
    paneId: string,
    hostQualifier: HostQualifier | undefined,
    askerHandle: string,
  ): Promise<NameBinding> {
    const callerAgent = hostQualifier ? undefined : (await this.cache.getBinding(askerHandle))?.agent;
    if (!hostQualifier && !callerAgent?.session) {
      throw new ArdaError(
        'INVALID_ADDRESS',
        `You are not in a Herdr session, so "${paneId}" needs a place. Write ${paneId}@HOST.`,
      );
    }
    const hostId = hostQualifier ? this.getHostId(hostQualifier, paneId) : this.caller.hostId;
    const bindings = filterBySession(
      this.cache.listBindingsOnHost(hostId, paneId),
      hostQualifier ? hostQualifier.session : callerAgent?.session,
    );
    if (bindings.length > 0)
      return requireSingleBinding(
        bindings,
        hostQualifier ? `${paneId}@${formatHostQualifier(hostQualifier)}` : paneId,
      );
    throw new ArdaError(
      'UNKNOWN_NAME',
      `No agent is in pane ${paneId} ${hostQualifier ? `on ${formatHostQualifier(hostQualifier)}` : 'of your Herdr session'}. ${PEERS_HINT}`,
    );
  }

  private getHostId({ host }: HostQualifier, target: string): string {
    const hostId = this.cache.findHostByName(host)?.id;
    if (hostId !== undefined) return hostId;
    throw this.createUnknownError('UNKNOWN_HOST', `No host is named "${host}".`, () => [
      ...this.listAddressesByName(target),
      ...findSimilarNames(host, this.cache.listHostNames()).map((similarName) => `${target}@${similarName}`),
    ]);
  }

  /** Returns up to `MAX_SUGGESTIONS` addresses of agents named `name`, with those of the caller's owner first. */
  private listAddressesByName(name: string): string[] {
    return this.cache
      .listBindingsByName(name)
      .sort(compareByKey(({ agent, host }) => `${host.owner === this.caller.owner ? 0 : 1} ${agent.address}`))
      .slice(0, MAX_SUGGESTIONS)
      .map(({ agent }) => agent.address);
  }

  private createUnknownError(reason: Reason, problem: string, suggest: () => string[]): ArdaError {
    const choices = this.searchCount++ < MAX_SEARCHES_PER_CALL ? [...new Set(suggest())] : [];
    const hint = choices.length > 0 ? ` Did you mean ${choices.join(' or ')}?` : '';
    return new ArdaError(reason, `${problem}${hint} ${PEERS_HINT}`, { choices });
  }
}

const formatHostQualifier = ({ host, session }: HostQualifier): string =>
  session ? `${host}.${session}` : host;

function filterBySession(bindings: NameBinding[], session: string | undefined): NameBinding[] {
  return session === undefined ? bindings : bindings.filter(({ agent }) => agent.session === session);
}

function requireSingleBinding(bindings: readonly NameBinding[], addressText: string): NameBinding {
  const [first, second] = bindings;
  if (first && !second) return first;
  const choices = bindings.slice(0, MAX_CHOICES).map(({ agent }) => agent.address);
  const more = bindings.length > MAX_CHOICES ? ', or another that `arda peers` lists' : '';
  throw new ArdaError(
    'AMBIGUOUS_ADDRESS',
    `${addressText} could mean several agents. Write one of: ${choices.join(', ')}${more}.`,
    { choices },
  );
}
