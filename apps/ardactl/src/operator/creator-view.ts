import type { roster } from '@arda/proto';

interface CreatorJson {
  readonly created_by: roster.Creator | undefined;
  readonly identity?: roster.Identity;
}

/** Formats the "Creator" cell: the token that created a credential, or the subject for which an issuer did. */
export function formatCreator({ created_by: creator, identity }: CreatorJson): string | undefined {
  return creator?.name ?? identity?.subject;
}
