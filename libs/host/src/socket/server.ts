import { once } from 'node:events';
import { chmodSync, existsSync, lstatSync, mkdirSync, rmSync, statSync } from 'node:fs';
import { createServer, type Server, type Socket } from 'node:net';
import { dirname } from 'node:path';
import { ARDA_VERSION, ArdaError, LIMITS, SECOND, quote } from '@arda/domain';
import { JsonRpcPeer, resolveRealPath, type HomePaths, type HelloResult } from '@arda/home';
import { isAttachmentStream } from '../attachments/client-streams';
import type { DaemonComponents } from '../components';
import { runVerb } from '../verbs/run-verb';
import { ClientConnection } from './client-connection';
import { createControlHandlers } from './control';

type MethodHandler = (params: unknown, client: ClientConnection) => unknown;

/** JSON escapes a control character as six characters, so the largest body needs a line of this length. */
const MAX_LINE_CHARACTERS = 8 * LIMITS.bodyBytes;
/** Large enough for the maximum number of agents to reconnect concurrently. */
const CONNECTION_BACKLOG = 4096;

function createMethodTable(components: DaemonComponents): Map<string, MethodHandler> {
  const addPrefix = (
    prefix: string,
    methods: Readonly<Record<string, MethodHandler>> = {},
  ): [string, MethodHandler][] =>
    Object.entries(methods).map(([name, method]) => [`${prefix}.${name}`, method]);
  return new Map([
    ['verb', (params, client) => runVerb(components, params, client)],
    ...addPrefix('control', createControlHandlers(components)),
    ...components.adapters.flatMap(({ name, methods }) => addPrefix(name, methods)),
  ]);
}

function prepareSocketPath({ daemonSocket, stateDirectory }: HomePaths): void {
  const directory = dirname(daemonSocket);
  mkdirSync(directory, { recursive: true, mode: 0o700 });
  if (directory !== resolveRealPath(stateDirectory) && lstatSync(directory).uid !== process.getuid?.()) {
    throw new ArdaError('BAD_CONFIG', `${directory} belongs to another user. Set a shorter ARDA_HOME.`);
  }
  chmodSync(directory, 0o700);
  // This process holds the store's lock, so an existing socket file is stale.
  rmSync(daemonSocket, { force: true });
}

function serveConnection(
  socket: Socket,
  methods: ReadonlyMap<string, MethodHandler>,
  { log }: DaemonComponents,
): void {
  let client: ClientConnection | undefined;
  const handleRequest = async (name: string, params: unknown): Promise<unknown> => {
    if (name === 'hello' && !client) {
      client = new ClientConnection(peer, params);
      return { version: ARDA_VERSION, pid: process.pid } satisfies HelloResult;
    }
    if (!client) throw new ArdaError('USAGE', 'The first request must be "hello".');
    const method = methods.get(name);
    if (!method) throw client.createUnsupportedError(`The daemon has no method ${quote(name)}.`);
    try {
      return await method(params, client);
    } catch (error) {
      if (!(error instanceof ArdaError)) log.error({ err: error, method: name }, 'a request failed');
      throw error;
    }
  };
  const peer = new JsonRpcPeer(socket, handleRequest, MAX_LINE_CHARACTERS);
}

/** Serves `socket` as an attachment's stream or as JSON-RPC, depending on its first byte. */
function dispatchConnection(
  socket: Socket,
  methods: ReadonlyMap<string, MethodHandler>,
  components: DaemonComponents,
): void {
  socket.on('error', () => socket.destroy());
  socket.once('data', (firstChunk: Buffer) => {
    socket.pause();
    if (isAttachmentStream(firstChunk))
      return components.outgoingFiles.clientStreams.accept(socket, firstChunk);
    socket.unshift(firstChunk);
    serveConnection(socket, methods, components);
    socket.resume();
  });
}

async function listenOnSocket(server: Server, paths: HomePaths): Promise<void> {
  prepareSocketPath(paths);
  await once(server.listen({ path: paths.daemonSocket, backlog: CONNECTION_BACKLOG }), 'listening');
  chmodSync(paths.daemonSocket, 0o600);
}

/**
 * Recreates the socket of `server` if it is deleted, such as by a /tmp cleaner. Stops the daemon if its store
 * was deleted too, or if the socket cannot be recreated, because no client could reach the daemon again.
 */
function watchSocket(server: Server, paths: HomePaths, components: DaemonComponents): void {
  const { log } = components;
  const getStoreInode = (): number | undefined => statSync(paths.daemonStore, { throwIfNoEntry: false })?.ino;
  const storeInode = getStoreInode();
  const recreateSocket = async (): Promise<void> => {
    if (getStoreInode() !== storeInode) throw new Error(`${paths.daemonStore} was deleted or replaced.`);
    await listenOnSocket(server.close(), paths);
    log.warn({ path: paths.daemonSocket }, 'recreated the deleted socket');
  };
  setInterval(() => {
    if (!server.listening || existsSync(paths.daemonSocket)) return;
    recreateSocket().catch((error: unknown) => {
      log.error({ err: error }, 'stopping, because the deleted socket cannot be recreated');
      components.stop();
    });
  }, SECOND).unref();
}

/** Listens on `paths.daemonSocket` with mode 0600, and serves the JSON-RPC methods of `components`. */
export async function startSocketServer(paths: HomePaths, components: DaemonComponents): Promise<Server> {
  const methods = createMethodTable(components);
  const server = createServer((socket) => dispatchConnection(socket, methods, components));
  await listenOnSocket(server, paths);
  watchSocket(server, paths, components);
  return server.on('error', (error) => components.log.warn({ err: error }, 'a client could not connect'));
}
