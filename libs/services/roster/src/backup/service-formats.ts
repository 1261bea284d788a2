import { ArdaError } from '@arda/domain';
import { readFormat } from '@arda/redis';
import { SERVICE_DATA, SERVICE_NAMES, type MeshStorage, type ServiceName } from '@arda/service-runtime';

/**
 * Returns the format of each service's keys, without an optional service that has never run.
 * @throws ArdaError `BAD_CONFIG` if a service has not started on the Redis that roster's settings name for it.
 */
export async function readServiceFormats({ storeByService }: MeshStorage): Promise<Map<ServiceName, number>> {
  const formats = new Map<ServiceName, number>();
  for (const service of SERVICE_NAMES) {
    const format = await readFormat(storeByService[service], service);
    if (format !== undefined) formats.set(service, format);
    else if (!SERVICE_DATA[service].isOptional)
      throw new ArdaError(
        'BAD_CONFIG',
        `Roster finds no keys of ${service}. If ${service} has its own Redis, set ARDA_${service.toUpperCase()}_REDIS_URL for roster too. If its Redis was emptied, restart ${service}.`,
      );
  }
  return formats;
}
