import { MailboxCapacities } from './mailbox-capacities';

const receiver = { handle: '0123abcd', hostId: '0' };
const report = (free) => [{ handle: receiver.handle, free, storeFull: false }];

it('does not raise a capacity with a response that an enqueue has overtaken, and does with a later one', async () => {
  let respond;
  const capacities = new MailboxCapacities({ inspect: () => new Promise((resolve) => (respond = resolve)) });
  async function refresh(free, runMeanwhile = () => undefined) {
    const refreshed = capacities.refresh([{ receiver, count: 1000 }]);
    runMeanwhile();
    respond({ capacities: report(free) });
    await refreshed;
    return capacities.getFreeCount(receiver.handle);
  }

  expect(await refresh(500)).toBe(500);
  expect(await refresh(500, () => capacities.recordEnqueued([], report(0)))).toBe(0);
  expect(await refresh(300)).toBe(300);
});
