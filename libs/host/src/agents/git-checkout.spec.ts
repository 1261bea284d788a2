import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { readGitCheckout, toRepositoryName } from './git-checkout';

it.each([
  ['https://github.com/acme/app.git', 'github.com/acme/app'],
  ['https://x-access-token:secret@github.com/acme/app/', 'github.com/acme/app'],
  ['https://git.example.com/app.git?private_token=secret', 'git.example.com/app'],
  ['git@github.com:acme/app.git', 'github.com/acme/app'],
  ['ssh://git@example.com:2222/acme/app.git', 'example.com:2222/acme/app'],
  ['/srv/git/app/.git', '/srv/git/app'],
  ['ext::sshpass -p secret ssh host %S app', ''],
])('shows the remote %s as "%s"', (url, expected) => expect(toRepositoryName(url)).toBe(expected));

it('shows no part of any password or query', () => {
  const secret = fc.string({ unit: fc.constantFrom(...'@:/?#;% .', 'SECRET') });
  const property = fc.property(secret, secret, (password, query) => {
    expect(toRepositoryName(`https://user:${password}@example.com/app?token=${query}`)).not.toContain(
      'SECRET',
    );
  });
  fc.assert(property, { seed: 1 });
});

it('reads a real repository, its linked worktree and a detached HEAD, and is not blocked by a FIFO', async () => {
  const root = mkdtempSync(join(tmpdir(), 'arda-git-'));
  const [app, linked] = [join(root, 'app'), join(root, 'linked')];
  const env = { PATH: process.env.PATH, HOME: root };
  const runGit = (...args) =>
    execFileSync('git', ['-c', 'user.name=a', '-c', 'user.email=a@example.com', ...args], {
      cwd: app,
      env,
      stdio: 'pipe',
    }).toString();
  try {
    mkdirSync(join(app, 'src'), { recursive: true });
    runGit('init', '-b', 'fix/retry');
    expect(await readGitCheckout(join(app, 'src'))).toEqual({ repository: 'app', branch: 'fix/retry' });

    runGit('remote', 'add', 'fork', 'git@example.com:me/app.git');
    runGit('remote', 'add', 'origin', 'https://me:secret@example.com/acme/app.git');
    runGit('commit', '--allow-empty', '-m', 'Start');
    runGit('worktree', 'add', '--detach', linked);
    const branch = runGit('rev-parse', 'HEAD').slice(0, 12);
    expect(await readGitCheckout(linked)).toEqual({ repository: 'example.com/acme/app', branch });

    execFileSync('mkfifo', [join(root, '.git')]);
    expect(await readGitCheckout(root)).toBeUndefined();
  } finally {
    rmSync(root, { recursive: true });
  }
});
