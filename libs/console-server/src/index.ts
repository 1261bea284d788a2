export type { AllowedCall } from './allowed-calls';
export type { Caller, SignInResponse } from './sign-in';
export type { SsoIssuers, SsoStart } from './sso';
export type { InviteInfo } from './invite-info';
export { requestSignInLink } from './request-sign-in-link';
export { startConsole } from './start-console';
