import { coalesceCalls } from '@arda/domain';
import type { Store } from '@arda/redis';
import { Policy } from './policy';
import { POLICY_CHANNEL, readClaimedGroups, readPolicyVersion, readStoredPolicy } from './policy-store';

const EMPTY_DEFINITION = { rules: [], groups: [] };

/** One process's copy of the policy and of the owners' groups. */
export class PolicyCache {
  /** Resolves once every change that was committed before the call is loaded. Costs one read if there is none. */
  readonly refresh = coalesceCalls(() => this.load());
  private policy = new Policy(EMPTY_DEFINITION);
  private version: string | undefined;
  private notificationCount = 0;
  private loadedNotificationCount = 0;

  private constructor(private readonly store: Store) {}

  /**
   * Loads the policy from roster's `store`, and follows its notifications until `signal` is aborted. A notification
   * can be lost, so the caller must also call `refresh` periodically.
   */
  static async open(store: Store, signal: AbortSignal): Promise<PolicyCache> {
    const cache = new PolicyCache(store);
    await cache.refresh();
    const onNotification = (): void => {
      cache.notificationCount++;
      // After a failure the cache stays stale, so `getCurrent` retries and reports the error.
      cache.refresh().catch(() => undefined);
    };
    await store.notifications.listen(POLICY_CHANNEL, onNotification, signal);
    return cache;
  }

  /** The policy that was loaded last. Each change produces a new object. */
  get snapshot(): Policy {
    return this.policy;
  }

  /** Whether a change was announced that `snapshot` does not have yet. */
  get isStale(): boolean {
    return this.loadedNotificationCount < this.notificationCount;
  }

  /**
   * Returns the policy with every announced change. It reads from Redis only if `isStale`.
   * @throws ArdaError `UNAVAILABLE` if an announced change cannot be loaded.
   */
  async getCurrent(): Promise<Policy> {
    if (this.isStale) await this.refresh();
    return this.policy;
  }

  private async load(): Promise<void> {
    const { store, notificationCount } = this;
    const version = await readPolicyVersion(store);
    if (version !== this.version) {
      const [stored, claimedGroups] = await Promise.all([readStoredPolicy(store), readClaimedGroups(store)]);
      this.policy = new Policy(stored ?? EMPTY_DEFINITION, claimedGroups);
      this.version = version;
    }
    this.loadedNotificationCount = notificationCount;
  }
}
