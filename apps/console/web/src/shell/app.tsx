import type { ReactNode } from 'react';
import { useLocation } from 'wouter';
import { CallerContext, useCallerQuery } from '../api/session';
import { LoadingState } from '../ui/placeholders';
import { Layout } from './layout';
import { SignInPage } from './sign-in';

export function App(): ReactNode {
  const [path] = useLocation();
  const { data: caller, error } = useCallerQuery();
  if (path === '/sign-in' || caller === null) return <SignInPage />;
  if (caller === undefined) {
    return (
      <main className="centered">
        <LoadingState error={error} />
      </main>
    );
  }
  return (
    <CallerContext value={caller}>
      <Layout caller={caller} />
    </CallerContext>
  );
}
