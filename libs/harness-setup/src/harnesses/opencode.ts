import { join } from 'node:path';
import { INSTRUCTIONS_VARIABLE } from '@arda/harnesses/conventions';
import { createPluginLoaderChange, addHarnessVariable } from '../plugin-changes';
import type { HarnessSetup } from '../change';
import {
  findFirstExisting,
  getHomeDirectory,
  assertNoExpansion,
  createSkillChange,
  createApprovalChanges,
} from '../common-changes';

export const opencodeSetup: HarnessSetup = {
  name: 'opencode',
  title: 'OpenCode',
  program: 'opencode',
  getDirectory: (env) => join(env.XDG_CONFIG_HOME || join(getHomeDirectory(env), '.config'), 'opencode'),

  listChanges(context) {
    assertNoExpansion(context, /\{(env|file):/);
    const directory = this.getDirectory(context.env);
    const config = findFirstExisting(
      directory,
      ['opencode.jsonc', 'opencode.json', 'config.json'],
      'opencode.json',
    );
    const { node, arda, ardaEnv } = addHarnessVariable('opencode', context);
    const deliveryPlugin = 'the plugin that delivers mail';

    // A separate file, because creating AGENTS.md would stop OpenCode from reading the user's CLAUDE.md.
    const approvalFile = join(directory, 'arda', 'standing-approval.md');
    const serverEnv = {
      ...context.ardaEnv,
      ...(context.hasPersistentApproval && { [INSTRUCTIONS_VARIABLE]: approvalFile }),
    };

    return [
      createSkillChange(directory),
      createPluginLoaderChange({ ...context, ardaEnv: serverEnv }, 'opencodeServerPlugin', {
        purpose: 'the plugin that tells Arda who is calling, and allows reading received attachments',
        file: join(directory, 'plugins', 'arda.js'),
        wrap: (start) => `{ id: 'arda', server: ${start} }`,
      }),
      // Not in plugins/, where OpenCode loads every file as a server plugin.
      createPluginLoaderChange(context, 'opencodeTuiPlugin', {
        purpose: deliveryPlugin,
        file: join(directory, 'arda', 'tui.js'),
        wrap: (start) => `{ id: 'arda', tui: ${start} }`,
      }),
      {
        kind: 'json-entry',
        purpose: deliveryPlugin,
        // OpenCode migrates the user's theme and key bindings from opencode.json only if tui.json does not exist.
        file: findFirstExisting(directory, ['tui.jsonc', 'tui.json'], 'tui.jsonc'),
        path: ['plugin'],
        value: './arda/tui.js',
      },
      {
        kind: 'json-key',
        purpose: 'the MCP server',
        file: config,
        path: ['mcp', 'arda'],
        value: { type: 'local', command: [node, arda, 'mcp'], environment: ardaEnv },
      },
      ...createApprovalChanges(approvalFile, context),
    ];
  },
};
