module.exports = {
  ...require('../../../../tools/jest/base-config.cjs'),
  roots: [__dirname],
  testMatch: ['**/*.spec.ts'],
  testTimeout: 180_000,
  maxWorkers: 2,
};
