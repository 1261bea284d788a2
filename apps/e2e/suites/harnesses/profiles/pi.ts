import { MODEL_NAME, type HarnessProfile } from '../support/profile';

export const piProfile: HarnessProfile = {
  kind: 'pi',
  configure(machine, modelUrl) {
    Object.assign(machine.env, { PI_OFFLINE: '1', PI_TELEMETRY: '0' });
    const mock = { baseUrl: `${modelUrl}/v1`, api: 'openai-completions', apiKey: 'dummy' };
    machine.write('.pi/agent/models.json', {
      providers: { mock: { ...mock, models: [{ id: MODEL_NAME }] } },
    });
    machine.write('.pi/agent/settings.json', {
      defaultProvider: 'mock',
      defaultModel: MODEL_NAME,
      quietStartup: true,
    });
    // The file name sorts before Arda's extension, so this handler delays Arda's at session shutdown.
    machine.write(
      '.pi/agent/extensions/a-slow-goodbye.ts',
      `export default (pi) => pi.on('session_shutdown', () => new Promise((done) => setTimeout(done, 500)));`,
    );
    // Pi has no built-in approval prompt. Users add one with an extension like this.
    machine.write(
      '.pi/agent/extensions/ask-first.ts',
      `export default (pi) =>
        pi.on('tool_call', async ({ input }, { ui }) => {
          if (input.command?.startsWith('touch') && !(await ui.confirm('Run it?', input.command)))
            return { block: true };
        });`,
    );
  },
  readyPattern: new RegExp(MODEL_NAME),
  newConversation: { command: '/new' },
  readFile: (turn, path) => turn.callNativeTool('read', { path }),
  approval: { trigger: (turn, file) => turn.runShell(`touch ${file}`), screen: /Run it\?/ },
};
