import { messaging } from '@arda/proto';
import { withAofRewrite } from '@arda/redis';
import { fromRefusal } from '@arda/sdk';
import { AuditLog, listAuditEvents, type Call } from '@arda/service-runtime';
import { Actor } from './actor';
import { authorizeDownload, inspectReferences } from './attachments/blob-queries';
import type { QuotaMonitor } from './cleanup/quota-monitor';
import type { Context } from './context';
import type { Intake } from './intake/intake';
import { handleSendStream } from './intake/send-stream';
import { FORMAT_2_AUDIT_KEY } from './migration/format-2-keys';
import { BodyReadAudit } from './queries/body-read-audit';
import { checkMessages, getMessage, listThread } from './queries/message-queries';
import { createRoom, inviteToRoom, joinRoom, leaveRoom } from './rooms/member-actions';
import { addRoomMember, deleteRoom, postAsOperator, removeRoomMember } from './rooms/operator-actions';
import { getRoom, listRooms, readRoom } from './rooms/room-queries';
import { remind } from './tasks/reminders';
import { countAssignedTasks } from './tasks/task-counts';
import { listTasks } from './tasks/task-queries';
import type { TaskNotifications } from './tasks/task-notifications';
import { TaskWatchStream } from './tasks/task-watch-stream';
import { watchTask, watchTasks } from './tasks/task-watches';
import { authorizeErasure, cancelMessage, eraseMessage } from './withdrawals';

const createActor = ({ agent }: { agent: string }, { caller }: Call): Actor => new Actor(caller, agent);

export class MessagingHandlers implements messaging.MessagingServiceImplementation<Call> {
  private readonly bodyReads: BodyReadAudit;

  constructor(
    private readonly context: Context,
    private readonly intake: Intake,
    private readonly taskNotifications: TaskNotifications,
    private readonly quotas: QuotaMonitor,
  ) {
    this.bodyReads = new BodyReadAudit(context.store);
  }

  async sendMessage(
    { draft = messaging.Draft.create() }: messaging.SendMessageRequest,
    { caller }: Call,
  ): Promise<messaging.SendMessageResponse> {
    const [{ acceptance, refusal } = {}] = await this.intake.accept(this.intake.receive(caller, [draft]));
    if (refusal) throw fromRefusal(refusal);
    return { acceptance };
  }

  send(
    requests: AsyncIterable<messaging.SendRequest>,
    { caller, signal }: Call,
  ): AsyncGenerator<messaging.SendResponse> {
    return handleSendStream(this.intake, caller, requests, this.context.config, signal);
  }

  async getMessage(request: messaging.GetMessageRequest, call: Call): Promise<messaging.GetMessageResponse> {
    const response = await getMessage(this.context, createActor(request, call), request);
    return this.bodyReads.recordResponse(call.caller, response);
  }

  async checkMessages(
    { ids }: messaging.CheckMessagesRequest,
    { caller }: Call,
  ): Promise<messaging.CheckMessagesResponse> {
    return { states: await checkMessages(this.context, caller.id, ids) };
  }

  getQuota(_: messaging.GetQuotaRequest, { caller }: Call): Promise<messaging.GetQuotaResponse> {
    return this.quotas.getQuota(caller.id);
  }

  async listThread(request: messaging.ListThreadRequest, call: Call): Promise<messaging.ListThreadResponse> {
    const response = await listThread(this.context, createActor(request, call), request);
    return this.bodyReads.recordResponse(call.caller, response);
  }

  async cancel(request: messaging.CancelRequest, call: Call): Promise<messaging.CancelResponse> {
    const response = await cancelMessage(this.context, createActor(request, call), request);
    return this.bodyReads.recordResponse(call.caller, response);
  }

  async listTasks(request: messaging.ListTasksRequest, call: Call): Promise<messaging.ListTasksResponse> {
    const response = await listTasks(this.context, createActor(request, call), request);
    return this.bodyReads.recordResponse(call.caller, response);
  }

  async countOpenTasks({
    agents,
  }: messaging.CountOpenTasksRequest): Promise<messaging.CountOpenTasksResponse> {
    return { counts: await countAssignedTasks(this.context.store, agents) };
  }

  watchTask(request: messaging.WatchTaskRequest, call: Call): AsyncGenerator<messaging.WatchTaskResponse> {
    const stream = new TaskWatchStream(
      this.context,
      this.taskNotifications,
      createActor(request, call),
      true,
    );
    return this.bodyReads.recordStream(call.caller, watchTask(stream, request, call.signal));
  }

  watchTasks(
    requests: AsyncIterable<messaging.WatchTasksRequest>,
    call: Call,
  ): AsyncGenerator<messaging.WatchTasksResponse> {
    const createStream = (agent: string): TaskWatchStream =>
      new TaskWatchStream(this.context, this.taskNotifications, createActor({ agent }, call), false);
    return this.bodyReads.recordStream(call.caller, watchTasks(createStream, requests, call.signal));
  }

  async remind(request: messaging.RemindRequest, call: Call): Promise<messaging.RemindResponse> {
    return { taskIds: await remind(this.context, createActor(request, call), request) };
  }

  async eraseMessage(
    { id }: messaging.EraseMessageRequest,
    { caller }: Call,
  ): Promise<messaging.EraseMessageResponse> {
    await authorizeErasure(this.context, caller, id);
    await withAofRewrite(this.context.store.redis, () => eraseMessage(this.context, caller, id));
    return {};
  }

  async createRoom(request: messaging.CreateRoomRequest, call: Call): Promise<messaging.CreateRoomResponse> {
    return { room: await createRoom(this.context, createActor(request, call), request) };
  }

  async deleteRoom(
    request: messaging.DeleteRoomRequest,
    { caller }: Call,
  ): Promise<messaging.DeleteRoomResponse> {
    await deleteRoom(this.context, caller, request);
    return {};
  }

  listRooms(request: messaging.ListRoomsRequest, call: Call): Promise<messaging.ListRoomsResponse> {
    return listRooms(this.context, createActor(request, call), request);
  }

  getRoom(request: messaging.GetRoomRequest, call: Call): Promise<messaging.GetRoomResponse> {
    return getRoom(this.context, createActor(request, call), request.room);
  }

  async joinRoom(request: messaging.JoinRoomRequest, call: Call): Promise<messaging.JoinRoomResponse> {
    return { room: await joinRoom(this.context, createActor(request, call), request) };
  }

  async leaveRoom(request: messaging.LeaveRoomRequest, call: Call): Promise<messaging.LeaveRoomResponse> {
    await leaveRoom(this.context, createActor(request, call), request.room);
    return {};
  }

  async inviteToRoom(
    request: messaging.InviteToRoomRequest,
    call: Call,
  ): Promise<messaging.InviteToRoomResponse> {
    return { invited: await inviteToRoom(this.context, createActor(request, call), request) };
  }

  async readRoom(request: messaging.ReadRoomRequest, call: Call): Promise<messaging.ReadRoomResponse> {
    const response = await readRoom(this.context, createActor(request, call), request);
    return this.bodyReads.recordResponse(call.caller, response);
  }

  async addRoomMember(
    request: messaging.AddRoomMemberRequest,
    { caller }: Call,
  ): Promise<messaging.AddRoomMemberResponse> {
    return { member: await addRoomMember(this.context, caller, request) };
  }

  async removeRoomMember(
    request: messaging.RemoveRoomMemberRequest,
    { caller }: Call,
  ): Promise<messaging.RemoveRoomMemberResponse> {
    await removeRoomMember(this.context, caller, request);
    return {};
  }

  async postAsOperator(
    request: messaging.PostAsOperatorRequest,
    { caller }: Call,
  ): Promise<messaging.PostAsOperatorResponse> {
    return { acceptance: await postAsOperator(this.context, caller, request) };
  }

  authorizeDownload(
    request: messaging.AuthorizeDownloadRequest,
  ): Promise<messaging.AuthorizeDownloadResponse> {
    return authorizeDownload(this.context, request);
  }

  inspectReferences(
    request: messaging.InspectReferencesRequest,
  ): Promise<messaging.InspectReferencesResponse> {
    return inspectReferences(this.context, request);
  }

  listAuditEvents(
    request: messaging.ListAuditEventsRequest,
    { caller }: Call,
  ): Promise<messaging.ListAuditEventsResponse> {
    const { shards, redis, log } = this.context.store;
    return listAuditEvents(
      [...shards.map(({ audit }) => audit), new AuditLog(redis, FORMAT_2_AUDIT_KEY, log)],
      caller,
      request,
    );
  }
}
