import type { Param } from './verb';
import { VERB_NAMES, getVerb, type VerbName } from './verbs';

type PropertySchema = { type: string; items?: { type: string }; description?: string };

export interface ToolDefinition {
  readonly name: string;
  readonly description: string;
  readonly inputSchema: { type: 'object'; properties: Record<string, PropertySchema>; required?: string[] };
  readonly annotations?: { readOnlyHint: true };
}

const SCHEMAS_BY_FORM: Partial<Record<Param['form'], PropertySchema>> = {
  flag: { type: 'boolean' },
  count: { type: 'integer' },
  arguments: { type: 'array', items: { type: 'string' } },
  list: { type: 'array', items: { type: 'string' } },
};

/** Returns the params that the MCP tool of `verb` exposes. `toolName` is a param's name in that tool. */
export function listToolParams(verb: VerbName): { name: string; toolName: string; param: Param }[] {
  return Object.entries(getVerb(verb).params).flatMap(([name, param]) =>
    param.inTool === false ? [] : [{ name, toolName: param.inTool ?? name, param }],
  );
}

export function listToolDefinitions(): ToolDefinition[] {
  return VERB_NAMES.map((verb) => {
    const { tool, summary, readOnly } = getVerb(verb);
    const params = listToolParams(verb);
    const required = params.filter(({ param }) => param.required).map(({ toolName }) => toolName);
    const properties = params.map(({ toolName, param }): [string, PropertySchema] => [
      toolName,
      { type: 'string', ...SCHEMAS_BY_FORM[param.form], description: param.help },
    ]);
    return {
      name: tool,
      description: summary,
      inputSchema: {
        type: 'object',
        properties: Object.fromEntries(properties),
        required: required.length > 0 ? required : undefined,
      },
      annotations: readOnly && { readOnlyHint: true },
    };
  });
}

export function findVerbByToolName(tool: string): VerbName | undefined {
  return VERB_NAMES.find((name) => getVerb(name).tool === tool);
}
