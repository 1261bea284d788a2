import { hkdfSync } from 'node:crypto';
import { CompactEncrypt, compactDecrypt } from 'jose';

const HEADER = { alg: 'dir', enc: 'A256GCM' };
const DECRYPT_OPTIONS = { keyManagementAlgorithms: [HEADER.alg], contentEncryptionAlgorithms: [HEADER.enc] };
const COPY_SEPARATOR = '~';
const MAX_COPIES = 8;

/** Encrypts and authenticates values under keys that derive from the service tokens, which all replicas share. */
export class Sealer<Value> {
  private readonly keys: Uint8Array[];

  /**
   * @param secrets - Each encrypts its own copy of a value, so that any one of them outlasts a rotation.
   * @param purpose - Is part of each key, so that a value for one purpose cannot be unsealed for another.
   */
  constructor(secrets: readonly string[], purpose: string) {
    this.keys = secrets.map(
      (secret) => new Uint8Array(hkdfSync('sha256', secret, '', `arda/${purpose}`, 32)),
    );
  }

  async seal(value: Value): Promise<string> {
    const plaintext = new TextEncoder().encode(JSON.stringify(value));
    const copies = this.keys.map((key) =>
      new CompactEncrypt(plaintext).setProtectedHeader(HEADER).encrypt(key),
    );
    return (await Promise.all(copies)).join(COPY_SEPARATOR);
  }

  /** Returns the value in `sealed`, or undefined if none of the keys sealed it. */
  unseal(sealed: string): Promise<Value | undefined> {
    const attempts = sealed
      .split(COPY_SEPARATOR, MAX_COPIES)
      .flatMap((copy) => this.keys.map((key) => compactDecrypt(copy, key, DECRYPT_OPTIONS)));
    return Promise.any(attempts).then(
      ({ plaintext }) => JSON.parse(new TextDecoder().decode(plaintext)) as Value,
      () => undefined,
    );
  }
}
