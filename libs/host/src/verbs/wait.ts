import { parseTaskIds, parseWaitOptions } from '@arda/verbs';
import { TaskWait } from '../wait/task-wait';
import { getRegisteredCaller, type VerbHandlers } from './context';
import { resolveId } from './ids';

export const WAIT_HANDLERS: VerbHandlers<'wait'> = {
  async wait(context, input) {
    const [idTexts, options] = [parseTaskIds(input.ids), parseWaitOptions(input)];
    const agent = await getRegisteredCaller(context);
    const taskIds = await Promise.all(idTexts.map((text) => resolveId(context, agent, text)));
    using wait = new TaskWait(context, agent, taskIds, options);
    return await wait.run();
  },
};
