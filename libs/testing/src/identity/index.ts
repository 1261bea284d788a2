export * from './signing-key';
export * from './test-provider';
export * from './sign-in';
