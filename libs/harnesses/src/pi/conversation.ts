import { getErrorMessage, SECOND } from '@arda/domain';
import type { PluginConversation } from '../plugins/plugin-daemon-client';
import type { PluginState, PushResponse } from '../plugins/protocol';
import type { PiApi, PiContext, PiEntry } from './pi-api';

const MESSAGE_TYPE = 'arda';
/** Another extension can cancel a session switch, and Pi emits no event for the cancellation. */
const SWITCH_TIMEOUT_MS = 10 * SECOND;

export const isArdaTool = (name: string): boolean => name.startsWith('mcp__arda__');

export function getArdaPrompt({ customType, content }: PiEntry): string | undefined {
  return customType === MESSAGE_TYPE && typeof content === 'string' ? content : undefined;
}

export class PiConversation implements PluginConversation {
  openDialogCount = 0;
  /** Prompts buffered until Pi's next step, because Esc clears Pi's own queue. */
  readonly pendingPrompts: string[] = [];
  /** True if `pendingPrompts` contains a stop note. */
  hasStopNote = false;
  private switchBeganAt = 0;

  constructor(
    private readonly pi: PiApi,
    private readonly context: PiContext,
  ) {}

  pollState(): PluginState {
    const { mode, cwd, sessionManager } = this.context;
    const isSwitching = Date.now() - this.switchBeganAt < SWITCH_TIMEOUT_MS;
    if (this.getStatus() === 'idle' && !isSwitching) this.flushPrompts();
    const status = this.getStatus();
    const state: PluginState = {
      status,
      cwd,
      conversationId: sessionManager.getSessionId(),
      title: this.pi.getSessionName(),
      // The MCP tools work even if `arda` is not on PATH.
      answersWith: this.pi.getActiveTools().some(isArdaTool) ? 'mcp' : 'command',
    };
    if (mode === 'print' || mode === 'json')
      return {
        ...state,
        holdUp: { hold: 'awaiting_pull', reason: 'Pi is running one prompt and will exit' },
      };
    if (status === 'blocked')
      return { ...state, holdUp: { hold: 'agent_blocked', reason: 'Pi is showing its user a dialog' } };
    return isSwitching ? { ...state, holdUp: { hold: 'agent_not_ready' } } : state;
  }

  push(text: string, hasStopNote = false): PushResponse {
    if (!this.context.isIdle() || this.pendingPrompts.length > 0) {
      this.pendingPrompts.push(text);
      this.hasStopNote ||= hasStopNote;
      return { result: 'taken' };
    }
    try {
      this.sendPrompt(text);
      return { result: 'taken' };
    } catch (error) {
      return { result: 'failed', reason: getErrorMessage(error) };
    }
  }

  listReadPrompts(): string[] {
    return this.context.sessionManager.getBranch().flatMap((entry) => getArdaPrompt(entry) ?? []);
  }

  getModel(): string | undefined {
    const entries = this.context.sessionManager.getBranch();
    return entries.findLast(({ message }) => message?.role === 'assistant')?.message?.model;
  }

  /** Blocks pushes during a session switch, in which Pi is idle but would discard a prompt. */
  beginSwitch(): void {
    this.switchBeganAt = Date.now();
  }

  /** Sends all pending prompts as one, because Pi dequeues one prompt per step. */
  flushPrompts(): void {
    const prompts = this.pendingPrompts.splice(0);
    this.hasStopNote = false;
    if (prompts.length > 0) this.sendPrompt(prompts.join('\n\n'));
  }

  private getStatus(): PluginState['status'] {
    if (this.openDialogCount > 0) return 'blocked';
    return this.context.isIdle() ? 'idle' : 'working';
  }

  /** Sends `content` as a custom message, because Esc would move a user message into the editor. */
  private sendPrompt(content: string): void {
    this.pi.sendMessage(
      { customType: MESSAGE_TYPE, content, display: true },
      { triggerTurn: true, deliverAs: 'steer' },
    );
  }
}
