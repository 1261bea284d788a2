/** Returns the key that holds the maintenance mode of the hash tag of `key`. */
export const getModeKey = (key: string): string => `arda:mode:${/{.*?}/.exec(key)?.[0] ?? ''}`;
