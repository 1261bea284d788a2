import { MessageType, getEnumName, messaging, type Message } from '@arda/proto';
import { EXIT, formatVerbCall, type CallInterface } from '@arda/verbs';
import { toSentence } from '../verbs/sentences';
import { isFinalAnswer, type AwaitedTasks, type WaitOutcome } from './awaited-tasks';

const EXIT_BY_OUTCOME: Readonly<Record<WaitOutcome, number>> = {
  done: EXIT.accepted,
  failed: EXIT.refused,
  timeout: EXIT.timeout,
  note: EXIT.note,
};

interface TaskReport {
  readonly id: string;
  readonly state: string;
  readonly hasEnded: boolean;
  readonly assigneeAddress: string;
  readonly reason: string;
  /** Oldest first. */
  readonly messages: readonly Message[];
}

/** What a wait prints. Its messages count as delivered once it is printed. */
export interface WaitReport {
  readonly outcome: WaitOutcome;
  readonly exit: number;
  readonly endsAtFirst: boolean;
  readonly tasks: readonly TaskReport[];
}

/** Returns the current state of `awaited`, whose wait has ended with `outcome`. */
export function createWaitReport({ tasks, endsAtFirst }: AwaitedTasks, outcome: WaitOutcome): WaitReport {
  // An open task's note needs the exit status of a later wait.
  const omitsOpenTasks = outcome === 'done' || outcome === 'failed';
  return {
    outcome,
    exit: EXIT_BY_OUTCOME[outcome],
    endsAtFirst,
    tasks: tasks.map(({ id, record, hasEnded, messages }) => ({
      id,
      state: getEnumName(messaging.TaskState, record?.state ?? messaging.TaskState.OPEN),
      hasEnded,
      assigneeAddress: record?.assignee?.address ?? '',
      reason: record?.reason ?? '',
      messages: hasEnded
        ? [...messages.values()]
        : [...messages.values()].filter((message) => !omitsOpenTasks && !isFinalAnswer(message)),
    })),
  };
}

export const listReportMessages = ({ tasks }: WaitReport): Message[] =>
  tasks.flatMap(({ messages }) => messages);

/** Returns the `--json` output of `report`, with each message converted by `toJson`. */
export function formatWaitJson(report: WaitReport, toJson: (message: Message) => object): string {
  const tasks = report.tasks.map(({ id, state, assigneeAddress, reason, messages }) => {
    const answer = messages.find((message) => isFinalAnswer(message) && !message.late);
    return {
      id,
      state,
      to: assigneeAddress,
      reason,
      answer: answer ? toJson(answer) : null,
      messages: messages.filter((message) => message !== answer).map((message) => toJson(message)),
    };
  });
  return `${JSON.stringify({ outcome: report.outcome, tasks })}\n`;
}

function formatNextStep({ outcome, tasks, endsAtFirst }: WaitReport, via: CallInterface): string[] {
  const ids = tasks.filter(({ hasEnded }) => !hasEnded).map(({ id }) => id);
  if (ids.length === 0) return [];
  const advice = {
    timeout: 'The wait timed out; no task was cancelled. To go on waiting, call again',
    note: 'An assignee has sent a note. Answer it, and then wait again',
    done: 'To wait for the others',
    failed: 'To wait for the others',
  }[outcome];
  return [`[arda] ${advice}: ${formatVerbCall(via, 'wait', { ids, any: endsAtFirst || undefined })}`];
}

/** Returns the text output of `report`, with each message rendered by `formatMessage`. */
export function formatWaitText(
  report: WaitReport,
  via: CallInterface,
  formatMessage: (message: Message) => string,
): string {
  const sections = report.tasks.map(({ id, state, assigneeAddress, reason, messages }) =>
    [
      `${state}: task ${id}${assigneeAddress && ` to ${assigneeAddress}`}. ${toSentence(reason)}`.trim(),
      // The state already says what a bare ack does.
      ...messages
        .filter(({ type, body }) => type !== MessageType.ACK || body !== '')
        .map((message) => formatMessage(message)),
    ].join('\n'),
  );
  return `${[...sections, ...formatNextStep(report, via)].join('\n\n')}\n`;
}
