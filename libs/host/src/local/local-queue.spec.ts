import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { MessageType } from '@arda/proto';
import { Journal } from '../inbox/journal';
import { Spool } from '../outbox/spool';
import { DaemonStore } from '../store/store';
import { LocalQueue } from './local-queue';

const SEND_COUNT = 50;
const receiver = { key: 'receiver', handle: '0123abcd', name: 'receiver' };

it('searches the spool once for a burst of local sends, and the journal once for each earlier send', async () => {
  const directory = mkdtempSync(join(tmpdir(), 'arda-'));
  using _ = { [Symbol.dispose]: () => rmSync(directory, { recursive: true }) };
  const store = new DaemonStore(join(directory, 'daemon.db'), 'host', { warn: jest.fn() });
  const [spool, journal] = [new Spool(store), new Journal(store, undefined)];
  const queue = new LocalQueue(store, spool, journal, 'titan');
  const addSends = (prefix: string, localRoute?) =>
    Array.from({ length: SEND_COUNT }, (_, index) => {
      const fields = { agentKey: 'sender', to: '@receiver', type: MessageType.NOTE, localRoute };
      return spool.add({ id: `${prefix}${index}`, ...fields }, 'body', false, (send) => queue.add(send));
    });
  // These were delivered through the mesh, and their receipts were lost with the connection.
  const ids = addSends('earlier').map(({ message }) => message.id);
  const attempt = { handle: receiver.handle, ids, requeues: {}, stage: 'handing', reason: '' };
  await journal.write(attempt);
  const localSends = addSends('local', { storeId: store.id, receiverKey: receiver.key, to: receiver });
  await store.waitForWrites();
  const [spoolSearches, journalSearches] = [
    jest.spyOn(spool, 'listPending'),
    jest.spyOn(journal, 'findPreviousAttempts'),
  ];

  for (const send of localSends) expect(queue.findBlocker(send, receiver)).toBeUndefined();
  expect(spoolSearches).toHaveBeenCalledTimes(1);
  expect(queue.listDeliverable(receiver)).toHaveLength(SEND_COUNT);
  expect(journalSearches).toHaveBeenCalledTimes(SEND_COUNT);
});
