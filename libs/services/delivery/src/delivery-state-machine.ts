import { MANUAL_REJECTION_REASONS } from '@arda/domain';

/** Why a message is held until a person releases it. */
export type HeldStage = 'approval' | 'loop_guard';
export type TerminalStage = 'delivered' | 'uncertain' | 'not_delivered' | 'recalled';
/** From "pushed" on, only the receiver's host can report whether the message arrived. */
export type Stage = HeldStage | 'queued' | 'pushed' | 'submitted' | TerminalStage;

export type TimelineEntry = readonly [timeMs: number, event: string, reason?: string];

/** Properties that few deliveries have. They are stored under these names. */
export interface DeliveryAttributes {
  /** The room of a post. */
  readonly room?: string;
  /** The task to whose thread a held message belongs. */
  readonly taskId?: string;
  /** The release that the message still needs. */
  readonly heldFor?: HeldStage;
  /** Only an `allow` rule of the policy spares it an approval. */
  readonly allowedByPolicy?: true;
  /** A person released it from the loop guard, so it is pushed with a chain depth of 0. */
  readonly resetsChainDepth?: true;
  readonly failedAttempts?: number;
  readonly requeueCount?: number;
  readonly requeuedAt?: number;
  /** A receiver may have seen it, so it can no longer end as not delivered or recalled. */
  readonly mayHaveArrived?: true;
  /** It was recalled while in flight, and ends as recalled if its host returns it. */
  readonly recallRequested?: true;
  readonly bodyDeleted?: true;
}

/** The mutable part of one delivery. It is immutable itself, so deliveries with the same history share it. */
export interface DeliveryProgress {
  readonly stage: Stage;
  /** The latest transitions, oldest first. */
  readonly timeline: readonly TimelineEntry[];
  readonly attributes: DeliveryAttributes;
}

export type DeliveryEvent =
  | { readonly kind: 'push' }
  /** The host's outcomes, and the end of a delivery whose outcome was lost. */
  | { readonly kind: 'submit' | 'deliver' | 'loseOutcome'; readonly reason: string }
  /** The host keeps the message before its hand-over, such as to download its attachments. */
  | { readonly kind: 'defer'; readonly reason: string }
  /** The host did not deliver the message. After `attemptLimit` failed attempts it is not queued again. */
  | {
      readonly kind: 'return';
      readonly reason: string;
      readonly attemptLimit: number;
      readonly isFailedAttempt?: boolean;
      /** No later attempt can succeed. */
      readonly isFinal?: boolean;
      readonly mayHaveArrived?: boolean;
    }
  /** The mesh stops trying, because of an expiry, a revocation or a limit. */
  | { readonly kind: 'abandon'; readonly reason: string }
  /** With `ifReturned`, a message that is in flight is recalled if its host returns it. */
  | { readonly kind: 'recall'; readonly ifReturned: boolean }
  | { readonly kind: 'erase' | 'evict' | 'release' }
  /** The policy gives or withdraws an approval. Unlike a person's release, it does not affect the loop guard. */
  | { readonly kind: 'allowByPolicy' | 'holdByPolicy' }
  /** A person purges or denies it. With `withdrawsApproval`, it needs approval before it is queued again. */
  | { readonly kind: 'refuse'; readonly reason: string; readonly withdrawsApproval: boolean }
  | { readonly kind: 'requeue'; readonly isSenderDenied: boolean };

const WAITING: readonly Stage[] = ['approval', 'loop_guard', 'queued'];
const IN_FLIGHT: readonly Stage[] = ['pushed', 'submitted'];
const FAILED: readonly Stage[] = ['uncertain', 'not_delivered'];

/** By event, the stages in which it is legal. In any other stage it is a repeat or is stale, and is ignored. */
export const LEGAL_SOURCE_STAGES: Readonly<Record<DeliveryEvent['kind'], readonly Stage[]>> = {
  push: ['queued'],
  defer: ['pushed'],
  submit: ['pushed'],
  // A receipt may be late, and may cross a requeue.
  deliver: [...IN_FLIGHT, 'uncertain', 'queued'],
  loseOutcome: IN_FLIGHT,
  return: IN_FLIGHT,
  abandon: [...WAITING, ...IN_FLIGHT],
  // A message that is not delivered could otherwise be requeued after its sender has cancelled it.
  recall: [...WAITING, ...IN_FLIGHT, 'not_delivered'],
  erase: [...WAITING, ...IN_FLIGHT, ...FAILED],
  evict: FAILED,
  release: ['approval', 'loop_guard'],
  allowByPolicy: ['approval'],
  holdByPolicy: ['queued', 'loop_guard'],
  refuse: [...WAITING, ...IN_FLIGHT],
  requeue: FAILED,
};

export const ERASED_REASON = 'an admin erased it';
const MAX_TIMELINE_LENGTH = 15;

export const isHeld = (stage: Stage): stage is HeldStage => stage === 'approval' || stage === 'loop_guard';
export const isWaiting = (stage: Stage): boolean => stage === 'queued' || isHeld(stage);
export const isInFlight = (stage: Stage): boolean => stage === 'pushed' || stage === 'submitted';
export const isFailed = (stage: Stage): boolean => stage === 'uncertain' || stage === 'not_delivered';
export const isTerminal = (stage: Stage): boolean => !isWaiting(stage) && !isInFlight(stage);

/** Returns whether delivery keeps the body: until the message is delivered or recalled, or its body is deleted. */
export const hasBody = ({ stage, attributes }: DeliveryProgress): boolean =>
  stage !== 'delivered' && stage !== 'recalled' && !attributes.bodyDeleted;

/** Returns the progress of a delivery after `event` at `nowMs`, or undefined if `event` changes nothing. */
export function applyDeliveryEvent(
  progress: DeliveryProgress,
  event: DeliveryEvent,
  nowMs: number,
): DeliveryProgress | undefined {
  const { stage } = progress;
  if (!LEGAL_SOURCE_STAGES[event.kind].includes(stage)) return undefined;
  const update = (attributes: DeliveryAttributes): DeliveryProgress => ({
    ...progress,
    attributes: { ...progress.attributes, ...attributes },
  });
  const { heldFor, mayHaveArrived, recallRequested, requeueCount = 0, bodyDeleted } = progress.attributes;

  switch (event.kind) {
    case 'push':
      return moveTo(progress, 'pushed', nowMs);
    case 'defer':
      return moveTo(progress, 'pushed', nowMs, event.reason, 'deferred');
    case 'submit':
      return moveTo(progress, 'submitted', nowMs, event.reason);
    case 'deliver':
      return moveTo(progress, 'delivered', nowMs, event.reason);
    case 'loseOutcome':
      return moveTo(progress, 'uncertain', nowMs, event.reason);
    case 'return':
      return applyReturn(progress, event, nowMs);
    case 'abandon':
      return isInFlight(stage)
        ? moveTo(
            progress,
            'uncertain',
            nowMs,
            `it was sent to its host, which gave no outcome, and ${event.reason}`,
          )
        : markUndelivered(progress, nowMs, event.reason);
    case 'recall':
      if (isInFlight(stage))
        return event.ifReturned && !recallRequested ? update({ recallRequested: true }) : undefined;
      return mayHaveArrived ? undefined : moveTo(progress, 'recalled', nowMs);
    case 'erase':
    case 'evict': {
      if (bodyDeleted) return undefined;
      const withoutBody = update({ bodyDeleted: true });
      return isWaiting(stage) ? markUndelivered(withoutBody, nowMs, ERASED_REASON) : withoutBody;
    }
    case 'release': {
      const released = update({
        heldFor: undefined,
        allowedByPolicy: undefined,
        ...(stage === 'loop_guard' && { resetsChainDepth: true }),
      });
      return moveTo(released, 'queued', nowMs, '', 'released');
    }
    case 'allowByPolicy': {
      // While a message awaits approval, `resetsChainDepth` means that it also exceeds a loop limit.
      const nextHeldFor = progress.attributes.resetsChainDepth ? 'loop_guard' : undefined;
      const allowed = update({ heldFor: nextHeldFor, allowedByPolicy: true, resetsChainDepth: undefined });
      return moveTo(allowed, nextHeldFor ?? 'queued', nowMs, "the mesh's policy allows it", 'released');
    }
    case 'holdByPolicy': {
      const held = update({
        heldFor: 'approval',
        allowedByPolicy: undefined,
        ...(stage === 'loop_guard' && { resetsChainDepth: true }),
      });
      return moveTo(held, 'approval', nowMs, "the mesh's policy no longer allows it", 'held');
    }
    case 'refuse': {
      const refused = event.withdrawsApproval ? update({ heldFor: 'approval' }) : progress;
      if (isWaiting(stage)) return markUndelivered(refused, nowMs, event.reason);
      return refused === progress ? undefined : refused;
    }
    case 'requeue': {
      if (bodyDeleted) return undefined;
      const nextHeldFor = event.isSenderDenied ? 'approval' : heldFor;
      const requeued = update({
        heldFor: nextHeldFor,
        mayHaveArrived: stage === 'uncertain' || mayHaveArrived,
        requeueCount: requeueCount + 1,
        requeuedAt: nowMs,
        failedAttempts: undefined,
      });
      return moveTo(requeued, nextHeldFor ?? 'queued', nowMs, '', 'requeued');
    }
  }
}

function applyReturn(
  progress: DeliveryProgress,
  event: Extract<DeliveryEvent, { kind: 'return' }>,
  nowMs: number,
): DeliveryProgress {
  const { reason, attemptLimit } = event;
  const attributes = { ...progress.attributes };
  if (event.isFailedAttempt) attributes.failedAttempts = (attributes.failedAttempts ?? 0) + 1;
  if (event.mayHaveArrived) attributes.mayHaveArrived = true;
  const returned = { ...progress, attributes };
  if (attributes.recallRequested && !attributes.mayHaveArrived)
    return moveTo(returned, 'recalled', nowMs, 'its host gave it back after it was cancelled');
  if (attributes.heldFor) return markUndelivered(returned, nowMs, MANUAL_REJECTION_REASONS.denied);
  if (attributes.bodyDeleted) return markUndelivered(returned, nowMs, ERASED_REASON);
  if (event.isFinal) return markUndelivered(returned, nowMs, reason);
  if ((attributes.failedAttempts ?? 0) >= attemptLimit)
    return markUndelivered(returned, nowMs, `${attemptLimit} attempts failed, the last because ${reason}`);
  return moveTo(returned, 'queued', nowMs, reason, 'returned');
}

/** Ends a delivery that will not be pushed again. It is "not delivered" only if no receiver can have seen it. */
function markUndelivered(progress: DeliveryProgress, nowMs: number, reason: string): DeliveryProgress {
  return moveTo(progress, progress.attributes.mayHaveArrived ? 'uncertain' : 'not_delivered', nowMs, reason);
}

function moveTo(
  { timeline, attributes }: DeliveryProgress,
  stage: Stage,
  nowMs: number,
  reason = '',
  eventName: string = stage,
): DeliveryProgress {
  const entry: TimelineEntry = reason ? [nowMs, eventName, reason] : [nowMs, eventName];
  return { stage, attributes, timeline: [...timeline.slice(1 - MAX_TIMELINE_LENGTH), entry] };
}
