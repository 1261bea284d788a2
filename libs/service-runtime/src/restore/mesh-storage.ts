import { groupBy } from '@arda/domain';
import type { KeyGroup, Store } from '@arda/redis';
import type { ServiceName } from '../config';
import { SERVICE_DATA, SERVICE_NAMES } from '../service-data';

export interface ServiceKeyGroup extends KeyGroup {
  readonly service: ServiceName;
}

/** Connections to the Redis of every service, for one backup or restore. */
export class MeshStorage implements Disposable {
  readonly groups: readonly ServiceKeyGroup[];

  private constructor(readonly storeByService: Readonly<Record<ServiceName, Store>>) {
    this.groups = SERVICE_NAMES.flatMap((service) =>
      SERVICE_DATA[service].hashTags.map((tag) => ({ service, tag, store: storeByService[service] })),
    );
  }

  /** Calls `openStore` once for each distinct result of `getUrl`. */
  static async open(
    getUrl: (service: ServiceName) => string,
    openStore: (url: string) => Promise<Store>,
  ): Promise<MeshStorage> {
    const entries: [ServiceName, Store][] = [];
    try {
      for (const [url, services] of groupBy(SERVICE_NAMES, getUrl)) {
        const store = await openStore(url);
        for (const service of services) entries.push([service, store]);
      }
    } catch (error) {
      for (const [, store] of entries) store.close();
      throw error;
    }
    return new MeshStorage(Object.fromEntries(entries) as Record<ServiceName, Store>);
  }

  get stores(): Store[] {
    return [...new Set(Object.values(this.storeByService))];
  }

  [Symbol.dispose](): void {
    for (const store of this.stores) store.close();
  }
}
