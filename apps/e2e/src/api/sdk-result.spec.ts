import { DeliveryStatus, MessageType, roster } from '@arda/proto';
import { Client } from '@arda/sdk';
import { waitUntil } from '@arda/testing';
import { startScriptedMesh, type ScriptedMesh } from './scripted-mesh';

const { QUEUED, DELIVERED } = DeliveryStatus;

let mesh: ScriptedMesh;
beforeAll(async () => {
  mesh = await startScriptedMesh();
});
afterAll(() => mesh[Symbol.asyncDispose]());

async function startTask(name: string) {
  const [[worker], tool] = [await mesh.agents(`${name}-worker`), await mesh.tool(name)];
  const { id } = await tool.handOver(worker.address, 'Build it');
  await waitUntil(() => worker.messages.length === 1);
  return {
    worker,
    tool,
    id,
    sendNote: (body: string) => worker.send(`${name}@api`, body, { re: id }),
    getStatus: async (messageId: string) => (await worker.getStatus(messageId)).state?.status,
  };
}

it('passes a question to onNote, and confirms it', async () => {
  const { worker, tool, id, sendNote, getStatus } = await startTask('attentive');
  const result = tool.result(id, { onNote: (note) => tool.send('', `${note.body} main`, { re: note.id }) });
  const question = await sendNote('Which branch?');
  await waitUntil(() => expect(worker.bodies).toEqual(['Build it', 'Which branch? main']));
  await worker.answer(MessageType.RESULT, id, 'built');

  expect(await result).toMatchObject({ state: 'done', text: 'built' });
  expect(await getStatus(question.id)).toBe(DELIVERED);
});

it('does not confirm a note whose onNote throws', async () => {
  const { tool, id, sendNote, getStatus } = await startTask('failing');
  const question = await sendNote('Which branch?');
  await expect(tool.result(id, { onNote: () => Promise.reject(new Error('broken')) })).rejects.toThrow(
    'broken',
  );
  expect(await getStatus(question.id)).toBe(QUEUED);
});

it('without onNote leaves notes unconfirmed, and tells the assignee once that nobody reads them', async () => {
  const { worker, tool, id, sendNote, getStatus } = await startTask('inattentive');
  const result = tool.result(id);
  const ack = await worker.answer(MessageType.ACK, id, 'on it');
  const question = await sendNote('Which branch?');
  await waitUntil(() => expect(worker.bodies[1]).toContain('does not read notes'));
  await sendNote('Hello?');
  const answer = await worker.answer(MessageType.RESULT, id, 'built');

  expect((await result).messages.map(({ body }) => body)).toEqual(['on it', 'built']);
  expect(await Promise.all([ack, question, answer].map((sent) => getStatus(sent.id)))).toEqual([
    DELIVERED,
    QUEUED,
    DELIVERED,
  ]);
  await tool.send(worker.address, 'end');
  await waitUntil(() => expect(worker.bodies.slice(2)).toEqual(['end']));
});

it('throws for an answer that its token may not read', async () => {
  const { worker, id } = await startTask('observed');
  const { secret } = await mesh.admin.roster.createToken({ name: 'observer', scopes: [roster.Scope.READ] });
  using observer = new Client({ address: mesh.address, token: secret });
  await worker.answer(MessageType.RESULT, id, 'built');
  await expect(observer.result(id)).rejects.toMatchObject({
    reason: 'WRONG_SCOPE',
    message: expect.stringContaining('done'),
  });
});

it('throws for an answer whose body was erased', async () => {
  const { worker, tool, id } = await startTask('erased');
  const answer = await worker.answer(MessageType.RESULT, id, 'built');
  await mesh.admin.messaging.eraseMessage({ id: answer.id });
  await expect(tool.result(id)).rejects.toMatchObject({
    reason: 'BODY_ERASED',
    message: expect.stringContaining('done'),
  });
});
