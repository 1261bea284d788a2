// Opening an HTTP/2 stream costs several times as much as one frame on an open stream. So the unary methods that
// services call for every message are served as bidirectional streams, with one response for each request. On the
// wire a unary call is such a stream with one request, so ordinary clients of these methods work unchanged.
import type { ServiceDefinition } from '../local-client';

/** The keys of those methods in their service definitions. Each must be idempotent. */
const REUSABLE_METHOD_KEYS: readonly string[] = ['resolveBatch', 'enqueue'];

/** Splits `definition` into its methods with reusable streams, declared as bidirectional, and all others. */
export function splitReusableMethods(
  definition: ServiceDefinition,
): [reusable: ServiceDefinition, others: ServiceDefinition] {
  const reusable: Record<string, ServiceDefinition['methods'][string]> = {};
  const others: typeof reusable = {};
  for (const [key, method] of Object.entries(definition.methods)) {
    if (REUSABLE_METHOD_KEYS.includes(key))
      reusable[key] = { ...method, requestStream: true, responseStream: true };
    else others[key] = method;
  }
  return [
    { ...definition, methods: reusable },
    { ...definition, methods: others },
  ];
}
