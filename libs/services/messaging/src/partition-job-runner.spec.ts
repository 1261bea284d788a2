import { PartitionJobRunner } from './partition-job-runner';

it("stops waiting for a job that hangs, skips its partition until it ends, and runs other partitions' jobs", async () => {
  const onError = jest.fn();
  const jobs = new PartitionJobRunner(onError, 1);
  const succeed = jest.fn(() => Promise.resolve());
  const timeout = new Error('timed out');
  let fail;

  expect(await jobs.run(0, () => new Promise((_, reject) => (fail = reject)))).toBe(false);
  expect(await jobs.run(0, succeed)).toBe(false);
  expect(succeed).not.toHaveBeenCalled();
  expect(await jobs.run(8, succeed)).toBe(true);

  fail(timeout);
  await new Promise(setImmediate);
  expect(onError.mock.calls).toEqual([[timeout]]);
  expect(await jobs.run(0, succeed)).toBe(true);
});
