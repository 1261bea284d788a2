export type SettingValue = string | number | boolean | readonly SettingValue[] | SettingTable;

export interface SettingTable {
  readonly [key: string]: SettingValue;
}

interface FileChangeBase {
  /** The description shown to the user, such as "the MCP server". */
  readonly purpose: string;
  readonly file: string;
}

/** A file whose entire content belongs to Arda. */
export interface OwnedFile extends FileChangeBase {
  readonly kind: 'file';
  readonly content: string;
}

/** One key of a JSON or JSONC file. Missing parent objects are created. */
export interface JsonKey extends FileChangeBase {
  readonly kind: 'json-key';
  readonly path: readonly string[];
  readonly value: SettingValue;
  /** Sibling keys that end with `supersedesSuffix` belong to another installation of Arda, and are removed. */
  readonly supersedesSuffix?: string;
}

/** One entry appended to the array at `path`. */
export interface JsonEntry extends FileChangeBase {
  readonly kind: 'json-entry';
  readonly path: readonly string[];
  readonly value: SettingValue;
  /** Other entries that contain `supersedes` belong to another installation of Arda, and are removed. */
  readonly supersedes?: SettingValue;
  /** The same for other entries that are strings, and end with `supersedesSuffix`. */
  readonly supersedesSuffix?: string;
}

export interface TomlTable extends FileChangeBase {
  readonly kind: 'toml-table';
  readonly path: readonly string[];
  readonly value: SettingTable;
}

/** A default for a top-level TOML key. A value set by the user is kept. */
export interface TomlDefault extends FileChangeBase {
  readonly kind: 'toml-default';
  readonly path: readonly [key: string];
  readonly value: string | number | boolean;
}

/** A delimited block in a Markdown file. A file has at most one such block. */
export interface TextBlock extends FileChangeBase {
  readonly kind: 'text-block';
  readonly content: string;
}

export type FileChange = OwnedFile | JsonKey | JsonEntry | TomlTable | TomlDefault | TextBlock;

/** A change made by running the harness's own program. `run` and `undo` are argv arrays, executed without a shell. */
export interface CommandChange {
  readonly kind: 'command';
  readonly purpose: string;
  /** True if the command's effect is already present. */
  readonly done: boolean;
  readonly run: readonly string[];
  readonly undo: readonly string[];
}

/** A change as serializable data, so that a later version of Arda can display and undo the stored change. */
export type SetupChange = FileChange | CommandChange;

/** The absolute paths and variables with which other programs start this installation of Arda. */
export interface Installation {
  /** The only environment in which setup may search for a harness. */
  readonly env: NodeJS.ProcessEnv;
  /** The directory that contains bin/ and dist/. */
  readonly root: string;
  readonly node: string;
  /** The path of bin/arda. */
  readonly arda: string;
  /** The variables that `arda` needs to find this machine's daemon. Empty if the defaults suffice. */
  readonly ardaEnv: Readonly<Record<string, string>>;
}

export interface SetupContext extends Installation {
  /** True if the user allows this harness to accept work from peers without confirmation. */
  readonly hasPersistentApproval: boolean;
  /** True if the user passed --replace. */
  readonly mayReplace: boolean;
  /** The commands that an earlier setup ran for this harness. */
  readonly recordedCommands: readonly CommandChange[];
}

/** The setup definition of one harness. The harness counts as installed if `program` or its directory exists. */
export interface HarnessSetup {
  /** The adapter's name, such as "claude". */
  readonly name: string;
  /** The display name, such as "Claude Code". */
  readonly title: string;
  /** The harness's command on PATH. */
  readonly program: string;
  /** True if `program` must be on PATH, because the changes are made by running `program`. */
  readonly needsProgram?: boolean;
  /** Returns the harness's configuration directory. */
  getDirectory(env: NodeJS.ProcessEnv): string;
  /** Reverses the escaping that `listChanges` applies to the value of an MCP server's variable. */
  unescapeVariable?(value: string): string;
  /**
   * Returns whether the user or another installation has replaced the effect of this harness's commands.
   * @param commandsToUndo - The recorded commands during an undo, and otherwise empty.
   */
  isTakenOver?(env: NodeJS.ProcessEnv, commandsToUndo: readonly CommandChange[]): Promise<boolean>;
  listChanges(context: SetupContext): readonly SetupChange[] | Promise<readonly SetupChange[]>;
}
