import type { backup } from '@arda/proto';
import type { BenchmarkFixture } from './fixture';
import { measureMedian, sendSingleRequest, type RpcTimings } from './timing';

async function takeBackup({
  admin,
}: BenchmarkFixture): Promise<{ header?: backup.BackupHeader; size: number }> {
  let [header, size] = [undefined as backup.BackupHeader | undefined, 0];
  for await (const response of admin.roster.backup({})) {
    header ??= response.header;
    size += response.data?.length ?? 0;
  }
  return { header, size };
}

export const BACKUP_TIMINGS: Pick<RpcTimings<'roster'>, 'backup' | 'restore' | 'getRestore'> = {
  backup: (fixture) => measureMedian({ call: () => takeBackup(fixture), check: ({ size }) => size > 0 }, 1),
  // A commit would restart the services, and end the fixture's streams.
  restore: {
    'header only': async (fixture) => {
      const { header } = await takeBackup(fixture);
      return measureMedian({
        call: () => sendSingleRequest((requests) => fixture.admin.roster.restore(requests), { header }),
        check: ({ lostServices }) => lostServices.length === 0,
      });
    },
  },
  getRestore: ({ admin }) =>
    measureMedian({ call: () => admin.roster.getRestore({}), check: ({ restoreId }) => restoreId === '' }),
};
