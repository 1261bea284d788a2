import fc from 'fast-check';
import {
  applyDeliveryEvent,
  hasBody,
  isInFlight,
  isTerminal,
  type DeliveryEvent,
  type DeliveryProgress,
  type Stage,
} from './delivery-state-machine';

const reason = 'a reason';
const EVENTS: DeliveryEvent[] = [
  { kind: 'push' },
  { kind: 'defer', reason },
  { kind: 'return', reason, attemptLimit: 2, isFinal: true },
  { kind: 'submit', reason },
  { kind: 'deliver', reason },
  { kind: 'loseOutcome', reason },
  { kind: 'return', reason, attemptLimit: 2 },
  { kind: 'return', reason, attemptLimit: 2, isFailedAttempt: true },
  { kind: 'return', reason, attemptLimit: 2, mayHaveArrived: true },
  { kind: 'abandon', reason },
  { kind: 'recall', ifReturned: false },
  { kind: 'recall', ifReturned: true },
  { kind: 'erase' },
  { kind: 'evict' },
  { kind: 'release' },
  { kind: 'allowByPolicy' },
  { kind: 'holdByPolicy' },
  { kind: 'refuse', reason, withdrawsApproval: false },
  { kind: 'refuse', reason, withdrawsApproval: true },
  { kind: 'requeue', isSenderDenied: false },
  { kind: 'requeue', isSenderDenied: true },
];

const createProgress = (stage: 'queued' | 'approval' | 'loop_guard'): DeliveryProgress => ({
  stage,
  timeline: [],
  attributes: stage === 'queued' ? {} : { heldFor: stage },
});

const applyEvents = (progress: DeliveryProgress, ...events: DeliveryEvent[]) =>
  events.reduce((current, event) => applyDeliveryEvent(current, event, 0) ?? current, progress);

describe('applyDeliveryEvent', () => {
  it('keeps its invariants through any order of events', () => {
    const stages = fc.constantFrom('queued', 'approval', 'loop_guard');
    const histories = fc.array(fc.constantFrom(...EVENTS), { maxLength: 30, size: 'max' });
    const reachedStages = new Set<Stage>();
    fc.assert(
      fc.property(stages, histories, (firstStage, events) => {
        let progress = createProgress(firstStage);
        let needsRelease = firstStage !== 'queued';
        let mayHaveArrived = false;
        for (const event of events) {
          const before = structuredClone(progress);
          const after = applyDeliveryEvent(progress, event, 0);
          expect(progress).toEqual(before);
          if (!after) continue;

          if (event.kind === 'release' || event.kind === 'allowByPolicy') needsRelease = false;
          if (event.kind === 'holdByPolicy') needsRelease = true;
          if (event.kind === 'refuse' && event.withdrawsApproval) needsRelease = true;
          if (event.kind === 'requeue' && event.isSenderDenied) needsRelease = true;
          mayHaveArrived ||=
            after.stage === 'uncertain' || (event.kind === 'return' && !!event.mayHaveArrived);

          expect(['delivered', 'recalled']).not.toContain(before.stage);
          if (after.stage === 'queued') expect([needsRelease, hasBody(after)]).toEqual([false, true]);
          if (mayHaveArrived) expect(['not_delivered', 'recalled']).not.toContain(after.stage);
          if (isTerminal(before.stage) && !isTerminal(after.stage)) expect(event.kind).toBe('requeue');
          if (isInFlight(before.stage) && ['not_delivered', 'recalled'].includes(after.stage))
            expect(event.kind).toBe('return');
          expect(after.timeline.length).toBeLessThanOrEqual(15);
          reachedStages.add(after.stage);
          progress = after;
        }
      }),
      { seed: 14, numRuns: 1000 },
    );
    expect(reachedStages.size).toBe(9);
  });

  it('recalls a task that is in flight only when its host returns it', () => {
    const pushed = applyEvents(
      createProgress('queued'),
      { kind: 'push' },
      { kind: 'recall', ifReturned: true },
    );

    expect(pushed.stage).toBe('pushed');
    expect(applyEvents(pushed, { kind: 'return', reason, attemptLimit: 2 }).stage).toBe('recalled');
    expect(applyEvents(pushed, { kind: 'deliver', reason }).stage).toBe('delivered');
  });

  it('stops after the last failed attempt, and counts anew after a requeue', () => {
    const attempt: DeliveryEvent[] = [
      { kind: 'push' },
      { kind: 'return', reason, attemptLimit: 2, isFailedAttempt: true },
    ];
    const failed = applyEvents(createProgress('queued'), ...attempt, ...attempt);

    expect(failed.timeline.at(-1)).toEqual([
      0,
      'not_delivered',
      '2 attempts failed, the last because a reason',
    ]);
    expect(applyEvents(failed, { kind: 'requeue', isSenderDenied: false }, ...attempt).stage).toBe('queued');
  });
});
