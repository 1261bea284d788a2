export { applyKeyUpdate, type KeyUpdate } from './key-updates';
export { changeMode, getScratchPrefix, type KeyGroup } from './maintenance-mode';
export * from './restore-error';
export { deleteKeys, parseKeyTag, readTopologyId, scanKeys } from './scan-keys';
export * from './snapshot';
export * from './swap-keys';
