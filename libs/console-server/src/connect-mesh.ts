import { createReloadingCredentialsFactory } from '@arda/auth';
import { connect, type Connection } from '@arda/sdk';
import type { ConsoleConfig } from './config';

/** Connects to `mesh.address`, and separately to each service that has its own address, as inside a cluster. */
export function connectMesh(mesh: ConsoleConfig['mesh']): Connection {
  const tlsCredentials =
    mesh.caFile === undefined ? undefined : createReloadingCredentialsFactory(mesh.caFile);
  const defaultConnection = connect({ address: mesh.address, tlsCredentials });
  const connectService = (address?: string): Connection =>
    address ? connect({ address, tlsCredentials }) : defaultConnection;
  const [messaging, delivery] = [connectService(mesh.messagingAddress), connectService(mesh.deliveryAddress)];
  const blob = connectService(mesh.blobAddress);
  function close(): void {
    for (const connection of new Set([defaultConnection, messaging, delivery, blob])) connection.close();
  }
  return {
    ...defaultConnection,
    messaging: messaging.messaging,
    delivery: delivery.delivery,
    blob: blob.blob,
    close,
    [Symbol.dispose]: close,
  };
}
