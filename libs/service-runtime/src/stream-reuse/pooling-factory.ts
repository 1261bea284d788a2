import type { ClientFactory } from 'nice-grpc';
import type { ServiceDefinition } from '../local-client';
import { splitReusableMethods } from './reusable-methods';
import { StreamPool, type OpenStream } from './stream-pool';

/** Returns `factory` with clients that call each reusable method through a `StreamPool` with `timeoutMs`. */
export function withStreamPools<Options>(
  factory: ClientFactory<Options>,
  timeoutMs: number,
): ClientFactory<Options> {
  return {
    use: (middleware) => withStreamPools(factory.use(middleware), timeoutMs),
    create(definition, channel) {
      const [reusable, others] = splitReusableMethods(definition as ServiceDefinition);
      const streamMethods = factory.create(reusable, channel) as unknown as Record<string, OpenStream>;
      const pooledMethods = Object.entries(streamMethods).map(([key, openStream]) => {
        const pool = new StreamPool(openStream, timeoutMs);
        return [key, (request: unknown) => pool.call(request)] as const;
      });
      return { ...factory.create(others, channel), ...Object.fromEntries(pooledMethods) } as never;
    },
  };
}
