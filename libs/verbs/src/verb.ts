export interface Param {
  /**
   * On the command line: an `argument` is one word, `words` are all that remain as one string and `arguments` as a
   * list, `text` follows "--",
   * an `option` has a value, a `count` has a whole number, a `flag` has none, and a `list` may be repeated.
   */
  readonly form: 'argument' | 'arguments' | 'words' | 'text' | 'option' | 'count' | 'flag' | 'list';
  /** The value's placeholder in a usage line. */
  readonly label?: string;
  readonly help?: string;
  readonly required?: true;
  /** The param's name in the MCP tool if it differs, or false if the tool omits the param. */
  readonly inTool?: string | false;
}

export interface Verb {
  readonly tool: string;
  readonly example: string;
  readonly summary: string;
  readonly readOnly?: true;
  readonly params: Readonly<Record<string, Param>>;
}

export type Value = string | number | boolean | readonly string[];
export type AnyInput = Readonly<Record<string, Value | undefined>>;

type ParamValue<P> = P extends { form: 'flag' }
  ? boolean
  : P extends { form: 'count' }
    ? number
    : P extends { form: 'list' | 'arguments' }
      ? readonly string[]
      : string;
type RequiredKeys<Params> = {
  [Key in keyof Params]: Params[Key] extends { required: true } ? Key : never;
}[keyof Params];

export type ParamValues<Params> = { readonly [Key in RequiredKeys<Params>]: ParamValue<Params[Key]> } & {
  readonly [Key in Exclude<keyof Params, RequiredKeys<Params>>]?: ParamValue<Params[Key]>;
};

export function isOption({ form }: Param): boolean {
  return form === 'option' || form === 'count' || form === 'flag' || form === 'list';
}

/** Converts a param name such as "mentions_only" to its option name, "mentions-only". */
export function toOptionName(param: string): string {
  return param.replaceAll('_', '-');
}
