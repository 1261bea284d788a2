import { readFirstResponse, toRequestStream, type MatrixRows } from './rows';

export const BACKUP_ROWS: Pick<MatrixRows<'roster'>, 'backup' | 'restore' | 'getRestore'> = {
  backup: {
    async call({ api }) {
      // Only a backup that has been read to its end has released its lock.
      let size = 0;
      for await (const { data } of api.roster.backup({})) size += data?.length ?? 0;
      return size > 0 ? 'OK' : 'HIDDEN';
    },
    expected: { admin: 'OK' },
  },
  restore: {
    call: ({ api }) => readFirstResponse(api.roster.restore(toRequestStream({}))),
    expected: { admin: 'INVALID_ARGUMENT' },
  },
  getRestore: { call: ({ api }) => api.roster.getRestore({}), expected: { admin: 'OK' } },
};
