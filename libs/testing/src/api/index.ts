export * from './scripted-host';
