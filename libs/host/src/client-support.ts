// The parts of the verbs that need no daemon, which `ardactl` shares.
export { listFileNames } from './attachments/file-names';
export type { MessageWithPaths } from './attachments/attachment-format';
export { formatEnvelope, toJsonLines, toMessageJson } from './inbox/envelope';
export { toStatusFields, type SendStatus } from './outbox/send-status';
export { createStatusReply } from './verbs/status-reply';
export { AwaitedTasks } from './wait/awaited-tasks';
export { createWaitReport, formatWaitJson, formatWaitText, listReportMessages } from './wait/wait-report';
