export * from './message-policy';
export * from './policy';
export * from './policy-cache';
export * from './policy-store';
export * from './rules';
