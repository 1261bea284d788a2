import { MODEL_NAME, type HarnessProfile } from '../support/profile';

export const geminiProfile: HarnessProfile = {
  kind: 'gemini',
  configure(machine, modelUrl) {
    Object.assign(machine.env, {
      GEMINI_API_KEY: 'dummy',
      GOOGLE_GEMINI_BASE_URL: modelUrl,
      GEMINI_CLI_TRUST_WORKSPACE: 'true',
    });
    machine.write('.gemini/settings.json', {
      security: { auth: { selectedType: 'gemini-api-key' } },
      model: { name: MODEL_NAME },
      general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
      privacy: { usageStatisticsEnabled: false },
      telemetry: { enabled: false },
    });
  },
  readyPattern: /Type your message/,
  newConversation: { command: '/clear' },
  readFile: (turn, path) => turn.callNativeTool('read_file', { file_path: path }),
  approval: { trigger: (turn, file) => turn.runShell(`touch ${file}`), screen: /Allow execution of/ },
};
