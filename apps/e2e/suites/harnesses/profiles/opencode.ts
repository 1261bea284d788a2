import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { HARNESS_CACHE } from '../support/machine';
import { MODEL_NAME, type HarnessProfile } from '../support/profile';

export const opencodeProfile: HarnessProfile = {
  kind: 'opencode',
  configure(machine, modelUrl) {
    for (const feature of ['AUTOUPDATE', 'MODELS_FETCH', 'LSP_DOWNLOAD', 'DEFAULT_PLUGINS', 'SHARE'])
      machine.env[`OPENCODE_DISABLE_${feature}`] = '1';
    machine.write('.config/opencode/opencode.json', {
      model: `mock/${MODEL_NAME}`,
      enabled_providers: ['mock'],
      autoupdate: false,
      share: 'disabled',
      permission: { bash: { 'touch *': 'ask' } },
      provider: {
        mock: {
          npm: '@ai-sdk/openai-compatible',
          options: { baseURL: `${modelUrl}/v1`, apiKey: 'dummy' },
          models: { [MODEL_NAME]: {} },
        },
      },
    });
    // OpenCode downloads its plugin library unless the library is installed here, and the suite has no network.
    for (const name of ['node_modules', 'package.json', 'package-lock.json'])
      symlinkSync(join(HARNESS_CACHE, 'packages', name), join(machine.home, '.config/opencode', name));
  },
  readyPattern: /Ask anything/,
  newConversation: { command: '/new', homeScreen: /Ask anything/ },
  readFile: (turn, path) => turn.callNativeTool('read', { filePath: path }),
  approval: { trigger: (turn, file) => turn.runShell(`touch ${file}`), screen: /Permission required/ },
};
