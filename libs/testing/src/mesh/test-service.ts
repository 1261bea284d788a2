import { resolveRepoPath } from '../repo-path';
import { TestProcess } from '../test-process';

/** The services that every message needs. Blob is needed only for attachments. */
export const SERVICE_NAMES = ['roster', 'naming', 'messaging', 'delivery'] as const;
export type ServiceName = (typeof SERVICE_NAMES)[number];

/** One service's process, from dist/. */
export class TestService implements AsyncDisposable {
  /** The service's direct address, which changes with each restart. */
  address: Promise<string>;
  process: TestProcess;

  constructor(
    name: ServiceName | 'blob',
    readonly env: NodeJS.ProcessEnv,
    private readonly bundle = resolveRepoPath(`dist/${name}.cjs`),
  ) {
    [this.process, this.address] = this.launch();
  }

  /** Kills and restarts the process. The router holds new calls until the service is listening. */
  async restart(): Promise<void> {
    await this.process.kill();
    [this.process, this.address] = this.launch();
    await this.address;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.process.kill();
  }

  private launch(): [TestProcess, Promise<string>] {
    const launched = new TestProcess([process.execPath, this.bundle], {
      env: this.env,
    });
    const address = launched
      .waitForOutput(/^.*"msg":"serving".*\n/m)
      .then(([line]) => (JSON.parse(line) as { address: string }).address);
    return [launched, address];
  }
}
