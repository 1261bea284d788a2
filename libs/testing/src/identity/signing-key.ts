import { generateKeyPairSync, sign, type JsonWebKey, type KeyObject } from 'node:crypto';
import { generateId } from '@arda/domain';

const encodeJson = (value: object): string => Buffer.from(JSON.stringify(value)).toString('base64url');

/** Returns the JWT with `header` and `claims`, and the signature that `createSignature` computes. */
export function encodeJwt(
  header: object,
  claims: object,
  createSignature: (input: Buffer) => Buffer,
): string {
  const input = `${encodeJson(header)}.${encodeJson(claims)}`;
  return `${input}.${createSignature(Buffer.from(input)).toString('base64url')}`;
}

/** An RS256 key of an issuer. */
export class SigningKey {
  readonly privateKey: KeyObject;
  readonly publicKey: KeyObject;

  constructor(readonly id = generateId()) {
    ({ privateKey: this.privateKey, publicKey: this.publicKey } = generateKeyPairSync('rsa', {
      modulusLength: 2048,
    }));
  }

  toJwk(part: 'privateKey' | 'publicKey'): JsonWebKey {
    return { ...this[part].export({ format: 'jwk' }), kid: this.id };
  }

  /** Returns a JWT with `claims`, which expires in ten minutes unless `claims` has `exp`. */
  signJwt(claims: object): string {
    const exp = Math.floor(Date.now() / 1000) + 600;
    return encodeJwt({ alg: 'RS256', kid: this.id }, { exp, ...claims }, (input) =>
      sign('sha256', input, this.privateKey),
    );
  }
}
