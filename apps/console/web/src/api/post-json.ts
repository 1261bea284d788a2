import { ArdaError, SECOND, type Reason } from '@arda/domain';
import { removeAgentAdvice } from './errors';

/** The `localStorage` key of the session's page key. Unlike a cookie, storage is scoped to one port. */
export const PAGE_KEY_STORAGE_KEY = 'arda.page-key';

interface ErrorResponse {
  readonly error?: { readonly reason: Reason; readonly message: string; readonly choices?: string[] };
}

const UNANSWERED_ERROR = { reason: 'UNAVAILABLE', message: 'The console is not answering.' } as const;

function toArdaError({ reason, message, choices }: ErrorResponse['error'] = UNANSWERED_ERROR): ArdaError {
  return new ArdaError(reason, removeAgentAdvice(message), { choices });
}

/**
 * Posts `body` as JSON to the console server's `/api/${path}`.
 * @returns The successful response, whose body has not been read.
 * @throws ArdaError with the server's reason, or `UNAVAILABLE` on a network error or an abort.
 */
export async function postRequest(path: string, body: unknown, signal?: AbortSignal): Promise<Response> {
  let errorResponse: ErrorResponse = {};
  try {
    const response = await fetch(`/api/${path}`, {
      method: 'POST',
      headers: {
        'content-type': 'application/json',
        'x-arda-page-key': localStorage.getItem(PAGE_KEY_STORAGE_KEY) ?? '',
      },
      body: JSON.stringify(body),
      signal,
    });
    if (response.ok) return response;
    errorResponse = (await response.json()) as ErrorResponse;
  } catch {
    // Reported as `UNANSWERED_ERROR`.
  }
  throw toArdaError(errorResponse.error);
}

/**
 * Posts `body` as `postRequest` does, with a timeout.
 * @returns The parsed response body.
 */
export async function postJson<ResponseBody>(
  path: string,
  body: unknown = {},
  signal?: AbortSignal,
): Promise<ResponseBody> {
  const timeout = AbortSignal.timeout(20 * SECOND);
  const response = await postRequest(path, body, signal ? AbortSignal.any([signal, timeout]) : timeout);
  return (await response.json().catch(() => Promise.reject(toArdaError()))) as ResponseBody;
}
