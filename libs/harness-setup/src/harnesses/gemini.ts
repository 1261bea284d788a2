import { join } from 'node:path';
import { STATUS_AFTER_HOOK } from '@arda/harnesses/conventions';
import { ATTACHMENTS_DIRECTORY_NAME, getHomePaths } from '@arda/home';
import { addHarnessVariable } from '../plugin-changes';
import type { SetupChange, HarnessSetup } from '../change';
import {
  getHomeDirectory,
  createMcpServerConfig,
  assertNoExpansion,
  formatShellCommand,
  createSkillChange,
  createApprovalChanges,
} from '../common-changes';

const HOOK_TIMEOUT_MS = 10_000;

export const geminiSetup: HarnessSetup = {
  name: 'gemini',
  title: 'Gemini CLI',
  program: 'gemini',
  getDirectory: (env) => join(env.GEMINI_CLI_HOME || getHomeDirectory(env), '.gemini'),

  listChanges(context) {
    // It fills variables into every setting. In those of a server it also drops a backslash before "$".
    assertNoExpansion(context, /\$(\w+|\{)|\\\$/);
    const directory = this.getDirectory(context.env);
    const file = join(directory, 'settings.json');
    const { attachmentsDirectory } = getHomePaths(context.env);
    const attachmentsGrant = {
      purpose: 'permission to read received attachments',
      supersedesSuffix: `/${ATTACHMENTS_DIRECTORY_NAME}`,
    };
    const createHookChange = (event: string): SetupChange => ({
      kind: 'json-entry',
      purpose: 'a hook that reports its status',
      file,
      path: ['hooks', event],
      supersedes: { hooks: [{ name: 'arda' }] },
      value: {
        ...(event === 'BeforeTool' && { matcher: '^mcp_arda_' }),
        hooks: [
          {
            name: 'arda',
            type: 'command',
            command: formatShellCommand(context, 'hook', 'gemini', event),
            timeout: HOOK_TIMEOUT_MS,
          },
        ],
      },
    });
    return [
      createSkillChange(directory),
      {
        kind: 'json-key',
        purpose: 'the MCP server, whose tools run without asking',
        file,
        path: ['mcpServers', 'arda'],
        value: { ...createMcpServerConfig(addHarnessVariable('gemini', context)), trust: true },
      },
      ...Object.keys(STATUS_AFTER_HOOK).map(createHookChange),
      // Its tools read only workspace directories, and at each start it asks about one that is not trusted.
      {
        kind: 'json-entry',
        ...attachmentsGrant,
        file,
        path: ['context', 'includeDirectories'],
        value: attachmentsDirectory,
      },
      {
        kind: 'json-key',
        ...attachmentsGrant,
        file: join(directory, 'trustedFolders.json'),
        path: [attachmentsDirectory],
        value: 'TRUST_FOLDER',
      },
      ...createApprovalChanges(join(directory, 'GEMINI.md'), context),
    ];
  },
};
