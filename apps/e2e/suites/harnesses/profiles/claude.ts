import { MODEL_NAME, type HarnessProfile } from '../support/profile';

export const claudeProfile: HarnessProfile = {
  kind: 'claude',
  configure(machine, modelUrl) {
    Object.assign(machine.env, {
      ANTHROPIC_BASE_URL: modelUrl,
      ANTHROPIC_AUTH_TOKEN: 'dummy',
      ANTHROPIC_MODEL: MODEL_NAME,
      DISABLE_AUTOUPDATER: '1',
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
      CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL: '1',
    });
    machine.write('.claude.json', {
      hasCompletedOnboarding: true,
      hasSeenAutoDefaultNudge: true,
      projects: { [machine.project]: { hasTrustDialogAccepted: true } },
    });
    machine.write('.claude/settings.json', { permissions: { defaultMode: 'default' } });
  },
  readyPattern: /❯\u00a0/,
  newConversation: { command: '/clear' },
  readFile: (turn, path) => turn.callNativeTool('Read', { file_path: path }),
  approval: { trigger: (turn, file) => turn.runShell(`touch ${file}`), screen: /Do you want to proceed\?/ },
};
