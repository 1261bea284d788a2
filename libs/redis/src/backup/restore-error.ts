import { ArdaError } from '@arda/domain';

export const createRestoreRunningError = (): ArdaError =>
  new ArdaError('UNAVAILABLE', 'The mesh is being restored from a backup.');
