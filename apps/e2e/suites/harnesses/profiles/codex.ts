import { MODEL_NAME, type HarnessProfile } from '../support/profile';

export const codexProfile: HarnessProfile = {
  kind: 'codex',
  configure(machine, modelUrl) {
    machine.env.MOCK_KEY = 'dummy';
    machine.write(
      '.codex/config.toml',
      `model = "${MODEL_NAME}"
model_provider = "mock"
approval_policy = "on-request"
sandbox_mode = "workspace-write"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features = { daemon_updates = false, apps = false, remote_plugin = false }

[model_providers.mock]
name = "mock"
base_url = "${modelUrl}/v1"
env_key = "MOCK_KEY"
wire_api = "responses"

[projects."${machine.project}"]
trust_level = "trusted"
`,
    );
  },
  readyPattern: new RegExp(`Ask Codex to do anything[^]*${MODEL_NAME}`),
  isSandboxed: true,
  newConversation: { command: '/new' },
  readFile: (turn, path) => turn.runShell(`cat ${path}`),
  approval: {
    trigger: (turn, file) =>
      turn.runShell(`touch ${file}`, { sandbox_permissions: 'require_escalated', justification: 'May I?' }),
    screen: /Would you like to run the following command\?/,
  },
};
