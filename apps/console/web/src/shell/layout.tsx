import {
  Bot,
  Compass,
  Gauge,
  Hash,
  KeyRound,
  ListChecks,
  Lock,
  LogOut,
  Mails,
  Scale,
  ScrollText,
  Server,
  ShieldCheck,
  Ticket,
} from 'lucide-react';
import type { ReactNode } from 'react';
import { Link, useLocation } from 'wouter';
import type { Caller } from '@arda/console-server';
import { signOut, useCanCall } from '../api/session';
import { AgentsPage } from '../pages/agents/agents-page';
import { AuditPage } from '../pages/audit/audit-page';
import { DeliveriesPage } from '../pages/deliveries/deliveries-page';
import { HostsPage } from '../pages/hosts/hosts-page';
import { InvitesPage } from '../pages/invites/invites-page';
import { OverviewPage } from '../pages/overview/overview-page';
import { PolicyPage } from '../pages/policy/policy-page';
import { RoomDraftsProvider } from '../pages/rooms/drafts';
import { RoomsPage } from '../pages/rooms/rooms-page';
import { SendersPage } from '../pages/senders/senders-page';
import { TasksPage } from '../pages/tasks/tasks-page';
import { TokensPage } from '../pages/tokens/tokens-page';
import { EmptyState } from '../ui/placeholders';
import { Toasts } from '../ui/toasts';
import { PollingStatus, StaleBanner } from './polling-status';
import logo from './logo.svg';
import { ThemeButton } from './theme-button';

const PAGES = [
  { path: '/', title: 'Overview', icon: Gauge, requiredCall: 'listAgents', Content: OverviewPage },
  { path: '/agents', title: 'Agents', icon: Bot, requiredCall: 'listAgents', Content: AgentsPage },
  { path: '/tasks', title: 'Tasks', icon: ListChecks, requiredCall: 'listTasks', Content: TasksPage },
  {
    path: '/deliveries',
    title: 'Deliveries',
    icon: Mails,
    requiredCall: 'listDeliveries',
    Content: DeliveriesPage,
  },
  { path: '/rooms', title: 'Rooms', icon: Hash, requiredCall: 'listRooms', Content: RoomsPage },
  {
    path: '/senders',
    title: 'Senders',
    icon: ShieldCheck,
    requiredCall: 'listSenderDecisions',
    Content: SendersPage,
  },
  { path: '/policy', title: 'Policy', icon: Scale, requiredCall: 'getPolicy', Content: PolicyPage },
  { path: '/hosts', title: 'Hosts', icon: Server, requiredCall: 'listHosts', Content: HostsPage },
  { path: '/invites', title: 'Invites', icon: Ticket, requiredCall: 'listInvites', Content: InvitesPage },
  { path: '/tokens', title: 'Tokens', icon: KeyRound, requiredCall: 'listTokens', Content: TokensPage },
  { path: '/audit', title: 'Audit', icon: ScrollText, requiredCall: 'listAuditEvents', Content: AuditPage },
] as const;

function CurrentPage({ path }: { path: string }): ReactNode {
  const canCall = useCanCall();
  const page = PAGES.find((candidate) => candidate.path === path);
  if (page === undefined) {
    return (
      <EmptyState icon={Compass} title="There is no such page">
        Go to the <Link href="/">overview</Link>.
      </EmptyState>
    );
  }
  if (canCall(page.requiredCall)) return <page.Content />;
  return (
    <EmptyState icon={Lock} title={`This token cannot see ${page.title}`}>
      Sign out, and sign in with a token whose scope permits it, such as admin.
    </EmptyState>
  );
}

export function Layout({ caller }: { caller: Caller }): ReactNode {
  const path = useLocation()[0].replace(/(?<=.)\/+$/, '');
  const canCall = useCanCall();
  return (
    <div className="layout">
      <a className="skip-link button" href="#content">
        Skip to content
      </a>
      <header className="sidebar">
        <div className="brand">
          <img src={logo} alt="" width={24} height={24} />
          <span title={`Mesh version ${caller.meshVersion}`}>Arda</span>
          {/* The key resets the pause on navigation. */}
          <PollingStatus key={path} />
        </div>
        <nav aria-label="Pages">
          {PAGES.filter((page) => canCall(page.requiredCall)).map(({ path: href, title, icon: Icon }) => (
            <Link
              key={href}
              href={href}
              aria-current={href === path ? 'page' : undefined}
              onClick={() => scrollTo(0, 0)}
            >
              <Icon aria-hidden /> {title}
            </Link>
          ))}
        </nav>
        <div className="account">
          <p>
            <strong title={caller.name}>{caller.name}</strong>
            <span className="hint">{caller.scopes.join(', ')} scope</span>
          </p>
          <ThemeButton />
          <button
            className="icon-button"
            aria-label="Sign out"
            title="Sign out"
            onClick={() => void signOut()}
          >
            <LogOut aria-hidden />
          </button>
        </div>
      </header>
      <main id="content" tabIndex={-1}>
        <StaleBanner />
        <RoomDraftsProvider>
          <CurrentPage path={path} />
        </RoomDraftsProvider>
      </main>
      <Toasts />
    </div>
  );
}
