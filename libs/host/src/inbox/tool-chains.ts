import { API_HOST, MINUTE, type Address } from '@arda/domain';
import { MessageType, isAnswer, type ChainCounters, type Message } from '@arda/proto';

/** A later message from a tool is taken to be independent. */
const REPLY_WINDOW_MS = 10 * MINUTE;
const MAX_RECEIVER_COUNT = 100;

/** Returns the key under which a tool's reply to `address` is looked up, or undefined if no tool can have it. */
function getReceiverKey(address: Address): string | undefined {
  if (address.form === 'room') return `#${address.room}`;
  if (address.form === 'handle') return `.${address.handle}`;
  return address.form === 'name' && (address.hostQualifier?.host ?? API_HOST) === API_HOST
    ? address.name
    : undefined;
}

/**
 * Continues one agent's chain of wakes through a tool that replies without `re`, whose messages the mesh sends with
 * no counters.
 */
export class ToolChains {
  /** By receiver key and oldest first, the counters of the agent's last note or task. */
  private readonly lastSends = new Map<string, ChainCounters & { readonly sentAt: number }>();

  /** @param exceedsLimits Returns whether the loop guard holds a message with `counters`. */
  constructor(private readonly exceedsLimits: (counters: ChainCounters) => boolean) {}

  /** Records that the agent, whose counters are `agent`, sends a message of `type` to `address`. */
  recordSend({ chainDepth, chainWakeCount = 0 }: ChainCounters, type: MessageType, address?: Address): void {
    // A tool's next task is independent of the notes about one that has ended.
    if (type === MessageType.RESULT || type === MessageType.REJECT) return this.lastSends.clear();
    const key = address && !isAnswer(type) ? getReceiverKey(address) : undefined;
    if (key === undefined) return;
    const counters = { chainDepth: chainDepth + 1, chainWakeCount: chainWakeCount + 1 };
    this.lastSends.delete(key);
    // A held message arrives only after a person's release, which starts a new chain.
    if (this.exceedsLimits(counters)) return this.lastSends.clear();
    this.lastSends.set(key, { ...counters, sentAt: performance.now() });
    const [oldestKey = ''] = this.lastSends.keys();
    if (this.lastSends.size > MAX_RECEIVER_COUNT) this.lastSends.delete(oldestKey);
  }

  /** Returns `message`, with the counters of a reply if a tool sent it soon after the agent wrote to that tool. */
  addReplyCounters(message: Message): Message {
    const { from, to, re, chainDepth } = message;
    if (chainDepth > 0 || re !== '' || !from?.address.endsWith(`@${API_HOST}`)) return message;
    const keys = to?.address.startsWith('#') ? [to.address] : [`.${from.handle}`, from.name];
    const [send] = keys.flatMap((key) => this.lastSends.get(key) ?? []).sort((a, b) => b.sentAt - a.sentAt);
    if (!send || performance.now() - send.sentAt > REPLY_WINDOW_MS) return message;
    return { ...message, chainDepth: send.chainDepth + 1, chainWakeCount: (send.chainWakeCount ?? 0) + 1 };
  }
}
