// Runs in OpenCode's server, which executes tools, and adds the conversation id to each call.
import { getHomePaths } from '@arda/home';

interface ServerHost {
  readonly client: {
    readonly session: { get(request: { path: { id: string } }): Promise<{ data?: { parentID?: string } }> };
  };
}

/** The variable in which setup passes the path of the standing approval file. */
export const INSTRUCTIONS_VARIABLE = 'ARDA_OPENCODE_INSTRUCTIONS';

/** An action such as "ask", or a table of rules by pattern, of which the last that matches applies. */
type PermissionRules = string | { readonly [pattern: string]: PermissionRules };

const toRuleTable = (rules: PermissionRules = {}): Record<string, PermissionRules> =>
  typeof rules === 'string' ? { '*': rules } : { ...rules };

/** Returns `permission` with a last rule that lets tools use paths under `directory`. */
function allowExternalDirectory(permission: PermissionRules | undefined, directory: string): PermissionRules {
  const rules = toRuleTable(permission);
  return {
    ...rules,
    external_directory: { ...toRuleTable(rules.external_directory), [`${directory}/*`]: 'allow' },
  };
}

interface ServerHooks {
  config(config: { instructions?: readonly string[]; permission?: PermissionRules }): Promise<void>;
  'tool.execute.before'(
    call: { tool: string; sessionID: string },
    output: { args: Record<string, unknown> },
  ): Promise<void>;
  'shell.env'(call: { sessionID?: string }, output: { env: Record<string, string> }): Promise<void>;
}

export function opencodeServerPlugin({ client }: ServerHost, env: NodeJS.ProcessEnv): ServerHooks {
  /** Returns the root session of `id`. A subagent has its own session, but acts as its root conversation. */
  async function findRootSessionId(id: string): Promise<string> {
    const session = await client.session.get({ path: { id } }).catch(() => undefined);
    return session?.data?.parentID ? findRootSessionId(session.data.parentID) : id;
  }

  return {
    // Not written to a settings file, because one file's `instructions` array replaces that of another.
    config(config) {
      const file = env[INSTRUCTIONS_VARIABLE];
      if (file) config.instructions = [...new Set([...(config.instructions ?? []), file])];
      config.permission = allowExternalDirectory(config.permission, getHomePaths(env).attachmentsDirectory);
      return Promise.resolve();
    },
    async 'tool.execute.before'({ tool, sessionID }, { args }) {
      if (tool.startsWith('arda_')) args._session = await findRootSessionId(sessionID);
    },
    async 'shell.env'({ sessionID }, shell) {
      if (sessionID) shell.env.ARDA_OPENCODE_SESSION = await findRootSessionId(sessionID);
    },
  };
}
