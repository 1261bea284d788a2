import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { generateTokenSecret } from '@arda/domain';
import { TestMachine } from '../test-machine';
import { SigningKey } from './signing-key';

export interface ProviderStats {
  readonly refreshCount: number;
  /** The refresh requests with a token that had been rotated already. */
  readonly reuseCount: number;
  readonly outageRequestCount: number;
  /** Every refresh, access and ID token that was issued. */
  readonly secrets: readonly string[];
}

const MAX_BROWSER_REQUESTS = 20;

/** `oidc-provider` in its own process, with the confidential client "arda". It rotates refresh tokens. */
export class TestProvider implements AsyncDisposable {
  /** A registered redirect URI, for tests that have no console. Nothing connects to it. */
  readonly redirectUri: string;
  readonly clientSecretFile: string;
  readonly clientSecret = generateTokenSecret();
  /** The key that signs new tokens. */
  key = new SigningKey();
  private readonly accounts: Record<string, object | undefined> = {};

  private constructor(
    readonly url: string,
    private readonly machine: TestMachine,
  ) {
    this.redirectUri = `${url}/callback`;
    this.clientSecretFile = join(machine.home, 'client-secret');
    writeFileSync(this.clientSecretFile, `${this.clientSecret}\n`);
  }

  static async start(): Promise<TestProvider> {
    const machine = new TestMachine();
    const program = machine.spawn([process.execPath, join(__dirname, 'provider-program.mjs')]);
    const [, url = ''] = await program.waitForOutput(/listening on (\S+)\n/);
    const provider = new TestProvider(url, machine);
    const { clientSecret, key, redirectUri } = provider;
    await provider.control({ clientSecret, keys: [key.toJwk('privateKey')], redirectUris: [redirectUri] });
    return provider;
  }

  /**
   * Writes an identity file, and returns its path. Each of `issuers` gets this provider's `url` unless it has one,
   * and its client unless it has an `audience`.
   */
  writeIdentityFile(issuers: readonly object[]): string {
    const path = join(this.machine.home, 'identity.yaml');
    const client = { clientId: 'arda', clientSecretFile: this.clientSecretFile };
    const entries = issuers.map((issuer) => ({
      url: this.url,
      ...(!('audience' in issuer) && client),
      ...issuer,
    }));
    writeFileSync(path, JSON.stringify({ issuers: entries }));
    return path;
  }

  /** Creates or replaces the account `sub`, by default with the verified address SUB@example.com. */
  async setAccount(sub: string, claims: object = {}): Promise<void> {
    this.accounts[sub] = {
      email: `${sub}@example.com`,
      email_verified: true,
      groups: ['developers'],
      ...claims,
    };
    await this.control({ accounts: this.accounts });
  }

  async disableAccount(sub: string): Promise<void> {
    this.accounts[sub] = undefined;
    await this.control({ accounts: this.accounts });
  }

  async allowRedirectUri(uri: string): Promise<void> {
    await this.control({ redirectUris: [this.redirectUri, uri] });
  }

  /** Signs with a new key from now on, and withdraws the old one. */
  async rotateKey(): Promise<void> {
    this.key = new SigningKey();
    await this.control({ keys: [this.key.toJwk('privateKey')] });
  }

  /** Answers with 503 for each path that starts with one of `outagePaths`. An empty list ends the outage. */
  async setOutage(outagePaths: readonly string[]): Promise<void> {
    await this.control({ outagePaths });
  }

  getStats(): Promise<ProviderStats> {
    return this.control({});
  }

  /** Returns a token with `claims`, such as a CI system gives a job. */
  signWorkloadToken(claims: object): string {
    return this.key.signJwt({ iss: this.url, ...claims });
  }

  /**
   * Opens `url` as a new browser would, submits each form, and logs in as `account`.
   * @returns The query of the redirect that ends a code flow, or the empty string after a device flow.
   */
  async logIn(url: string, account: string): Promise<string> {
    const cookies = new Map<string, string>();
    let [target, body]: [URL, URLSearchParams?] = [new URL(url)];
    for (let requestCount = 0; requestCount < MAX_BROWSER_REQUESTS; requestCount++) {
      if (target.origin !== this.url || target.pathname === '/callback') return target.search;
      const headers = { cookie: [...cookies.values()].join('; ') };
      const response = await fetch(target, {
        method: body ? 'POST' : 'GET',
        body,
        headers,
        redirect: 'manual',
      });
      for (const [cookie = ''] of response.headers.getSetCookie().map((header) => header.split(';')))
        cookies.set(cookie.split('=')[0] ?? '', cookie);
      const [page, location] = [await response.text(), response.headers.get('location')];
      // After a denial, the device flow shows its first form again.
      if (location === null && (!page.includes('<form') || page.includes('op.deviceInputForm'))) return '';
      const fields = [...page.matchAll(/name="(\w+)" value="([^"]*)"/g)];
      body = location === null ? new URLSearchParams({ account }) : undefined;
      for (const [, name = '', value = ''] of fields) body?.set(name, value);
      target = new URL(location ?? /action="([^"]+)"/.exec(page)?.[1] ?? '', target);
    }
    throw new Error(`The login at ${url} did not end after ${MAX_BROWSER_REQUESTS} requests.`);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.machine[Symbol.asyncDispose]();
  }

  private async control(changes: object): Promise<ProviderStats> {
    const response = await fetch(`${this.url}/control`, { method: 'POST', body: JSON.stringify(changes) });
    return (await response.json()) as ProviderStats;
  }
}
