import { randomBytes } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { ArdaError, LIMITS, MINUTE, checkBody } from '@arda/domain';
import {
  type Attachment,
  MessageType,
  NO_ATTACHMENTS,
  messaging,
  toDuration,
  type Message,
  type roster,
} from '@arda/proto';
import { downloadAttachment } from './attachments/download';
import { sendWithAttachments, type AttachmentSource } from './attachments/sources';
import { Confirmations } from './confirmations';
import { connectWithValidation, type ConnectOptions, type Connection } from './connect';
import { withIdleTimeout } from './duplex';
import { readInbox, type ReceivedMessage } from './inbox';
import { retryCall, retryStream, type RetryOptions } from './reconnect';
import { Sender } from './sender';
import { TaskWatcher, WATCH_IDLE_TIMEOUT_MS } from './task-watcher';
import { collectTaskResult, type NoteHandler, type TaskResult, type TaskUpdate } from './task-result';
import { checkStringFields } from './validate-requests';

/** The options of {@link Client}, in addition to {@link ConnectOptions}. */
export interface ClientOptions extends ConnectOptions {
  /** The secret of an API token. Required unless `identityToken` is set. */
  readonly token?: string;
  /** How long a call retries transient errors before it throws the last one. Five minutes by default. */
  readonly giveUpAfterMs?: number;
  /** Receives each transient error that will be retried. */
  readonly onError?: (error: ArdaError) => void;
}

/** The options of `send`. */
export interface SendOptions {
  /**
   * An idempotency key of at most 256 characters. A repeated call with the same key and content returns the first
   * outcome. Without `key`, only the client's own retries are idempotent.
   */
  readonly key?: string;
  /** The id of the message or task to which the new message replies. */
  readonly re?: string;
  /**
   * Up to 20 files of up to 100 MiB each. The message is stored after they are uploaded, so a concurrent call without
   * files can overtake it.
   */
  readonly attachments?: readonly AttachmentSource[];
}

/** The options of `handOver`, in addition to {@link SendOptions}. */
export interface TaskOptions extends SendOptions {
  /** The time after which the task expires. Defaults to the mesh's setting. */
  readonly deadlineMs?: number;
  /** The id of a task that is assigned to this tool, of which the new task is a subtask. */
  readonly parent?: string;
}

/** The options of a long-running call. */
export interface Abortable {
  /** Aborts the call, which then throws `CANCELLED`. */
  readonly signal?: AbortSignal;
}

/** The options of `result`, in addition to {@link Abortable}. */
export interface ResultOptions extends Abortable {
  /**
   * Receives each note from the assignee, and an ack that has text. Without `onNote`, notes stay unconfirmed, and the
   * assignee gets one automatic reply unless `inbox` is open.
   */
  readonly onNote?: NoteHandler;
}

const ANSWER_TYPES = { ack: MessageType.ACK, result: MessageType.RESULT, reject: MessageType.REJECT };

/**
 * Sends and receives messages as NAME@api, where NAME is the token's name. Methods retry across reconnects.
 * @throws ArdaError `UNAVAILABLE` or `TIMED_OUT` from any method after `giveUpAfterMs`, `UNAUTHENTICATED` or
 *   `WRONG_SCOPE` for an unsuitable token, and `INVALID_ARGUMENT` for a string with an unpaired surrogate.
 * @example
 * const arda = new Client({ address: '127.0.0.1:7420', token });
 */
export class Client implements Disposable {
  /** The generated clients for all other RPCs. They do not retry. */
  readonly mesh: Connection;
  private readonly closing = new AbortController();
  private readonly sender: Sender;
  private readonly confirmations: Confirmations;
  private readonly taskWatcher: TaskWatcher;
  private readonly keyPrefix = randomBytes(15).toString('base64url');
  private sentCount = 0;

  constructor(private readonly options: ClientOptions) {
    setMaxListeners(0, this.closing.signal);
    this.mesh = connectWithValidation(options);
    this.sender = new Sender(this.mesh, this.getRetryOptions());
    this.taskWatcher = new TaskWatcher(this.mesh, this.getRetryOptions());
    this.confirmations = new Confirmations(this.mesh, this.getRetryOptions());
  }

  /**
   * Sends `body` to the agent or room `to`, and resolves once the mesh has stored it. Concurrent calls are batched in
   * order.
   * @throws ArdaError `UNKNOWN_NAME` or `AMBIGUOUS_ADDRESS`, with `choices`; `INVALID_BODY` or `BODY_TOO_LARGE` unless
   *   `body` has 1 byte to 1 MiB; `KEY_REUSED` if `options.key` was used for other content; `RATE_LIMITED` or
   *   `INBOX_FULL`. For attachments: `FILE_REFUSED`, `INVALID_ATTACHMENT`, `ATTACHMENT_TOO_LARGE`, `QUOTA_EXCEEDED` or
   *   `MESH_FULL`.
   * @example
   * await arda.send('#ops', 'Build 42 passed.', { key: 'build-42', attachments: ['build.log'] });
   */
  send(to: string, body: string, options: SendOptions = {}): Promise<messaging.Acceptance> {
    return this.submit(MessageType.NOTE, to, body, options);
  }

  /**
   * Sends the task `body` to the agent `to`, and resolves once the mesh has stored it.
   * @throws ArdaError `INVALID_ARGUMENT` if `options.deadlineMs` is invalid, and the errors of `send`.
   * @example
   * const { id } = await arda.handOver('@reviewer', 'Review fix-retry.', { deadlineMs: 600_000 });
   */
  handOver(to: string, body: string, options: TaskOptions = {}): Promise<messaging.Acceptance> {
    return this.submit(MessageType.TASK_REQUEST, to, body, options);
  }

  /**
   * Answers the task `taskId`, which is assigned to this tool. `type` is "ack", "result" or "reject", and only an ack
   * may omit `body`.
   * @throws ArdaError `UNKNOWN_TASK`, `NOT_ASSIGNEE`, or `ALREADY_ANSWERED` if the task has a result or reject.
   * @example
   * await arda.answer(message.id, 'result', 'All tests pass.');
   */
  answer(
    taskId: string,
    type: keyof typeof ANSWER_TYPES,
    body = '',
    options: Pick<SendOptions, 'key' | 'attachments'> = {},
  ): Promise<messaging.Acceptance> {
    return this.submit(ANSWER_TYPES[type], '', body, { ...options, re: taskId });
  }

  /**
   * Recalls the message `id` if it is still queued, or else asks the task's assignee to stop, with the text
   * `options.why`. `options.force` closes the task without waiting for the assignee.
   * @throws ArdaError `NOT_SENDER`; `TOO_LATE` for a delivered note; `TASK_CLOSED` for a task that has ended.
   * @example
   * await arda.cancel(id, { why: 'The branch was deleted.' });
   */
  cancel(
    id: string,
    options: { readonly why?: string; readonly force?: boolean } = {},
  ): Promise<messaging.CancelResponse> {
    return retryCall(() => this.mesh.messaging.cancel({ id, ...options }), this.getRetryOptions());
  }

  /**
   * Returns the delivery `state` of the message `id`, and its `task` if it has one.
   * @throws ArdaError `UNKNOWN_MESSAGE` if `id` is unknown, expired or not visible to the token.
   * @example
   * const isDelivered = (await arda.status(id)).state?.status === DeliveryStatus.DELIVERED;
   */
  status(id: string): Promise<messaging.GetMessageResponse> {
    return retryCall(() => this.mesh.messaging.getMessage({ id }), this.getRetryOptions());
  }

  /**
   * Yields a {@link TaskUpdate} for each change of the task `id`, until the task ends. Confirms the yielded messages
   * that are addressed to this tool.
   * @throws ArdaError `UNKNOWN_TASK` if `id` is unknown or not visible to the token.
   * @example
   * for await (const { task, messages } of arda.watchTask(id)) console.log(task.state, messages);
   */
  async *watchTask(id: string, { signal }: Abortable = {}): AsyncGenerator<TaskUpdate> {
    for await (const update of this.streamTaskUpdates(id, signal)) {
      await this.confirmOwnMessages(update.messages);
      yield update;
    }
  }

  /**
   * Waits for the task `id` to end in any state, and returns its {@link TaskResult}. Confirms only the messages that
   * are returned or passed to `options.onNote`.
   * @throws ArdaError `UNKNOWN_TASK`; `BODY_EVICTED` or `BODY_ERASED` if the mesh no longer has the answer's body;
   *   `WRONG_SCOPE` if the token may not read that, as with only the scope read.
   * @example
   * const { state, text } = await arda.result(id, { signal: AbortSignal.timeout(600_000) });
   */
  async result(id: string, { signal, onNote }: ResultOptions = {}): Promise<TaskResult> {
    // An invalid id must not fail the stream that all tasks share.
    checkStringFields({ id });
    return collectTaskResult(this.taskWatcher.watch(id, signal), {
      onNote,
      confirm: (messages) => this.confirmOwnMessages(messages),
      isOnlyReader: async ({ requester }) =>
        !this.confirmations.hasOpenInbox &&
        (await retryCall(() => this.mesh.roster.getCaller({}), this.getRetryOptions(signal))).token?.id ===
          requester?.hostId,
      getStatus: (messageId) => this.status(messageId),
      send: (to, body, options) => this.send(to, body, options),
    });
  }

  /**
   * Yields a {@link ReceivedMessage} for each message to this tool, in order. The next inbox repeats unconfirmed
   * messages.
   * @throws ArdaError `FENCED` if another inbox opens with the same token.
   * @example
   * for await (const { message, confirm } of arda.inbox()) await save(message).then(confirm);
   */
  inbox({ signal }: Abortable = {}): AsyncGenerator<ReceivedMessage> {
    return readInbox(this.mesh, this.confirmations, this.getRetryOptions(signal));
  }

  /**
   * Sets the given `fields` of this tool's description, and returns all of it. `arda peers` lists a tool that has one.
   * @throws ArdaError `INVALID_ARGUMENT` unless each field is one line of at most 80 characters.
   * @example
   * await arda.describe({ role: 'runs the integration tests' });
   */
  async describe(fields: Partial<roster.DescribeToolRequest>): Promise<roster.Description | undefined> {
    return (await retryCall(() => this.mesh.roster.describeTool(fields), this.getRetryOptions())).description;
  }

  /**
   * Saves `attachment`, of a message that this tool sent or received, as the file `path`. The file appears once its
   * hash is verified, and replaces an existing one. A repeated call resumes an interrupted download.
   * @throws ArdaError `UNKNOWN_MESSAGE`, also for a held message; `ATTACHMENT_ERASED`, `ATTACHMENT_EVICTED` or
   *   `ATTACHMENT_CORRUPTED`; `DISK_FULL` or `FILE_REFUSED` if `path` cannot be written.
   * @example
   * for (const file of message.attachments) await arda.download(file, join('downloads', file.name));
   */
  download(attachment: Attachment, path: string, { signal }: Abortable = {}): Promise<void> {
    return downloadAttachment(this.mesh, attachment, path, this.getRetryOptions(signal));
  }

  /**
   * Yields each agent in the roster that matches `filter`, fetching pages as needed.
   * @throws ArdaError `UNKNOWN_HOST` if `filter.host` matches no host.
   * @example
   * for await (const agent of arda.agents({ words: ['review'] })) console.log(agent.address);
   */
  async *agents(
    filter: Partial<Omit<roster.ListAgentsRequest, 'pageToken'>> = {},
  ): AsyncGenerator<roster.Agent> {
    let pageToken = '';
    do {
      const page = await retryCall(
        () => this.mesh.roster.listAgents({ ...filter, pageToken }),
        this.getRetryOptions(),
      );
      yield* page.agents;
      pageToken = page.nextPageToken;
    } while (pageToken !== '');
  }

  /**
   * Yields the roster as a map by handle, immediately and after each change. The same map is updated in place.
   * @throws ArdaError `CANCELLED` once `options.signal` is aborted.
   * @example
   * for await (const agents of arda.watchAgents()) console.log(agents.size);
   */
  watchAgents({ signal }: Abortable = {}): AsyncGenerator<ReadonlyMap<string, roster.Agent>> {
    const { mesh } = this;
    const retry = this.getRetryOptions(signal);
    const agents = new Map<string, roster.Agent>();
    let afterRevision = '';
    return retryStream(async function* (onHealthy) {
      const updates = withIdleTimeout(
        (call) => mesh.roster.watchAgents({ afterRevision }, { signal: call }),
        {
          signal: retry.signal,
          idleTimeoutMs: WATCH_IDLE_TIMEOUT_MS,
        },
      );
      for await (const { revision, reset, changed, removedHandles } of updates) {
        onHealthy();
        if (reset) agents.clear();
        for (const agent of changed) agents.set(agent.handle, agent);
        for (const handle of removedHandles) agents.delete(handle);
        afterRevision = revision;
        if (revision !== '' && (reset || changed.length + removedHandles.length > 0)) yield agents;
      }
    }, retry);
  }

  /**
   * Closes the connection. Pending calls throw `CANCELLED`. A `using` declaration calls `close` automatically.
   * @example
   * arda.close();
   */
  close(): void {
    this.closing.abort();
    this.mesh.close();
  }

  [Symbol.dispose](): void {
    this.close();
  }

  private streamTaskUpdates(id: string, signal: AbortSignal | undefined): AsyncGenerator<TaskUpdate> {
    const { mesh } = this;
    const retry = this.getRetryOptions(signal);
    let afterCursor = '';
    let changedAt: number | undefined;
    return retryStream(async function* (onHealthy) {
      const updates = withIdleTimeout(
        (call) => mesh.messaging.watchTask({ id, afterCursor }, { signal: call }),
        { signal: retry.signal, idleTimeoutMs: WATCH_IDLE_TIMEOUT_MS },
      );
      for await (const { task = messaging.Task.create(), messages, cursor } of updates) {
        onHealthy();
        afterCursor = cursor;
        if (messages.length > 0 || task.changedAt?.getTime() !== changedAt) yield { task, messages };
        changedAt = task.changedAt?.getTime();
      }
    }, retry);
  }

  /** Failures are ignored, since a token with only the read scope has no mailbox. */
  private confirmOwnMessages(messages: readonly Message[]): Promise<unknown> {
    return Promise.allSettled(
      messages
        .filter(({ to }) => to?.address.endsWith('@api'))
        .map(({ id }) => this.confirmations.confirm(id)),
    );
  }

  /** Validates one message before it joins a batch, so that an invalid message cannot fail the others. */
  private async submit(
    type: MessageType,
    to: string,
    body: string,
    { key, re = '', deadlineMs, parent = '', attachments: sources }: TaskOptions,
  ): Promise<messaging.Acceptance> {
    checkBody(body, { mayBeEmpty: type === MessageType.ACK });
    checkStringFields({ to, body, key, re, parent });
    // A key that ends in a digit would also be looked up under the id that 0.2.0 gave it.
    const idempotencyKey = key || `${this.sentCount++}-${this.keyPrefix}.`;
    const maxLength = Math.max(idempotencyKey.length, to.length, re.length, parent.length);
    if (maxLength > LIMITS.idempotencyKeyCharacters) {
      throw new ArdaError(
        'INVALID_ARGUMENT',
        `to, key, re and parent may each have ${LIMITS.idempotencyKeyCharacters} characters; got ${maxLength}.`,
      );
    }
    if (deadlineMs !== undefined && !Number.isSafeInteger(Math.round(deadlineMs)))
      throw new ArdaError(
        'INVALID_ARGUMENT',
        `deadlineMs must be a number of milliseconds; got ${deadlineMs}.`,
      );
    const deadline = deadlineMs === undefined ? undefined : toDuration(deadlineMs);
    const draft: messaging.Draft = {
      idempotencyKey,
      agent: '',
      to,
      type,
      body,
      re,
      deadline,
      parent,
      spooledFor: undefined,
      waitedFor: undefined,
      chainDepth: 0,
      attachments: NO_ATTACHMENTS,
    };
    if (!sources?.length) return this.sender.send(draft);
    const send = (attachments: Attachment[]): Promise<messaging.Acceptance> =>
      this.sender.send({ ...draft, attachments });
    return sendWithAttachments(this.mesh, sources, send, this.getRetryOptions());
  }

  private getRetryOptions(signal?: AbortSignal): RetryOptions {
    const { giveUpAfterMs = 5 * MINUTE, onError } = this.options;
    return {
      giveUpAfterMs,
      onError,
      signal: signal ? AbortSignal.any([signal, this.closing.signal]) : this.closing.signal,
    };
  }
}
