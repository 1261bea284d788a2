import { useMutation } from '@tanstack/react-query';
import { useEffect, type ReactNode } from 'react';
import { Redirect, useLocation } from 'wouter';
import { signIn, useCallerQuery } from '../api/session';
import { consumeSsoCallback, startSso, useIssuerNames } from '../api/sso';
import { getFormFields } from '../ui/actions';
import { TextField } from '../ui/fields';
import { ErrorAlert } from '../ui/placeholders';
import logo from './logo.svg';

/** The `sessionStorage` key of the URL that this tab requested before the user signed in. */
const RETURN_URL_STORAGE_KEY = 'arda.return-url';

export function SignInPage(): ReactNode {
  const [path] = useLocation();
  const { data: caller } = useCallerQuery();
  const { mutate, isPending, isSuccess, error, variables } = useMutation({
    mutationFn: signIn,
    meta: { isSignIn: true },
  });
  const issuerNames = useIssuerNames();
  const ssoStart = useMutation({ mutationFn: startSso, meta: { isSignIn: true } });

  useEffect(() => {
    // A path that starts with two slashes would be another origin's URL.
    if (path !== '/sign-in' && !path.startsWith('//'))
      sessionStorage.setItem(RETURN_URL_STORAGE_KEY, path + location.search);
  }, [path]);

  useEffect(() => {
    document.title = 'Sign in · Arda';
    const consumeLink = (): void => {
      const link = location.hash.slice(1);
      if (location.pathname !== '/sign-in' || link === '') return;
      history.replaceState(null, '', '/sign-in');
      mutate({ link });
    };
    consumeLink();
    const ssoCallback = consumeSsoCallback();
    if (ssoCallback) mutate(ssoCallback);
    // Pasting a link while on this page changes only the fragment, and causes no reload.
    addEventListener('hashchange', consumeLink);
    return () => removeEventListener('hashchange', consumeLink);
  }, [mutate]);

  // A link that was already used needs no error if the session that it started is still valid.
  const isAlreadySignedIn = error !== null && 'link' in variables && Boolean(caller);
  if (path === '/sign-in' && (isSuccess || isAlreadySignedIn))
    return <Redirect href={sessionStorage.getItem(RETURN_URL_STORAGE_KEY) ?? '/'} replace />;

  return (
    <main className="centered">
      <form
        className="card form sign-in"
        onSubmit={(event) => {
          event.preventDefault();
          ssoStart.reset();
          mutate({ token: getFormFields(event.currentTarget).token ?? '' });
        }}
      >
        <img src={logo} alt="" width={36} height={36} />
        <h1>Sign in to Arda</h1>
        {issuerNames.map((name) => (
          <button
            key={name}
            type="button"
            className="button primary"
            disabled={isPending || ssoStart.isPending}
            onClick={() => ssoStart.mutate(name)}
          >
            Sign in with {name}
          </button>
        ))}
        <p className="muted">
          {issuerNames.length > 0 ? 'Or run' : 'Run'} <code>ardactl dashboard</code> for a link that signs you
          in, or paste a token.
        </p>
        <TextField
          label="Token"
          name="token"
          type="password"
          placeholder="arda_…"
          required
          hint="Its scope decides what you can see and do."
        />
        <ErrorAlert error={ssoStart.error ?? error} />
        <button className={issuerNames.length > 0 ? 'button' : 'button primary'} disabled={isPending}>
          Sign in
        </button>
      </form>
    </main>
  );
}
