import { statSync } from 'node:fs';
import { join } from 'node:path';
import { APPROVAL_VARIABLE, getClaudeDirectory } from '@arda/harnesses/conventions';
import { ATTACHMENTS_DIRECTORY_NAME, getHomePaths } from '@arda/home';
import { addHarnessVariable } from '../plugin-changes';
import type { HarnessSetup, JsonEntry } from '../change';
import {
  getHomeDirectory,
  createMcpServerConfig,
  assertNoExpansion,
  createSkillChange,
  createApprovalChanges,
} from '../common-changes';

/** Returns Claude Code's state file. If a legacy `.config.json` exists, Claude Code reads only that file. */
function getStateFile(env: NodeJS.ProcessEnv): string {
  const legacyFile = join(getClaudeDirectory(env), '.config.json');
  if (statSync(legacyFile, { throwIfNoEntry: false })?.size) return legacyFile;
  return join(env.CLAUDE_CONFIG_DIR || getHomeDirectory(env), '.claude.json');
}

/** Returns the rule for reading under `directory`. It is a gitignore pattern, in which "//" starts an absolute path. */
const formatReadRule = (directory: string): string => `Read(/${directory.replace(/[\\*?[\]]/g, '\\$&')}/**)`;

export const claudeSetup: HarnessSetup = {
  name: 'claude',
  title: 'Claude Code',
  program: 'claude',
  getDirectory: getClaudeDirectory,

  listChanges(context) {
    const directory = this.getDirectory(context.env);
    const createAllowRule = (rule: string, purpose: string): JsonEntry => ({
      kind: 'json-entry',
      purpose,
      file: join(directory, 'settings.json'),
      path: ['permissions', 'allow'],
      value: rule,
    });
    const ardaEnv = {
      ...context.ardaEnv,
      CLAUDE_CONFIG_DIR: directory,
      ...(context.hasPersistentApproval && { [APPROVAL_VARIABLE]: '1' }),
    };
    assertNoExpansion({ ...context, ardaEnv }, /\$\{[^}]*\}/);
    return [
      createSkillChange(directory),
      {
        kind: 'json-key',
        purpose: context.hasPersistentApproval
          ? "the MCP server, whose mail passes Claude Code's hold on outside messages"
          : 'the MCP server',
        file: getStateFile(context.env),
        path: ['mcpServers', 'arda'],
        value: {
          type: 'stdio',
          ...createMcpServerConfig(addHarnessVariable('claude', { ...context, ardaEnv })),
        },
      },
      createAllowRule('mcp__arda', 'permission to use the MCP tools without asking'),
      createAllowRule('Bash(arda *)', 'permission to run `arda` without asking'),
      {
        ...createAllowRule(
          formatReadRule(getHomePaths(context.env).attachmentsDirectory),
          'permission to read received attachments without asking',
        ),
        supersedesSuffix: `/${ATTACHMENTS_DIRECTORY_NAME}/**)`,
      },
      ...createApprovalChanges(join(directory, 'CLAUDE.md'), context),
    ];
  },
};
