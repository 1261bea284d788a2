import { generateId } from '@arda/domain';
import type { naming } from '@arda/proto';
import { createUniqueName, type MatrixCaller, type Target } from './fixture';
import { createServiceRow, readFirstResponse, type MatrixRows } from './rows';

/** Opens a lease for a new host id, so that no enrolled host is fenced. */
function openLease({ api }: MatrixCaller, { owner }: Target): Promise<naming.OpenLeaseResponse> {
  return api.naming.openLease({ hostId: generateId(), name: createUniqueName(), owner });
}

export const NAMING_ROWS: MatrixRows<'naming'> = {
  resolve: {
    call: ({ api }, { peer }) => api.naming.resolve({ address: peer.address }),
    expected: { host: 'OK', read: 'OK', send: 'OK', manage: 'OK', admin: 'OK' },
  },
  resolveBatch: createServiceRow(({ api }, { peer }) => api.naming.resolveBatch({ handles: [peer.handle] })),
  registerHost: createServiceRow(({ api }, { owner }) =>
    api.naming.registerHost({ hostId: generateId(), name: createUniqueName(), owner }),
  ),
  retireHost: createServiceRow(({ api }) => api.naming.retireHost({ hostId: generateId() })),
  openLease: createServiceRow(openLease),
  renewLeases: createServiceRow(({ api }) => api.naming.renewLeases({})),
  closeLease: createServiceRow(async ({ api }, target, { service }) =>
    api.naming.closeLease({ lease: (await openLease(service, target)).lease }),
  ),
  setAgents: createServiceRow(async ({ api }, target, { service }) =>
    api.naming.setAgents({ lease: (await openLease(service, target)).lease }),
  ),
  watchRetirements: createServiceRow(({ api }) => readFirstResponse(api.naming.watchRetirements({}))),
};
