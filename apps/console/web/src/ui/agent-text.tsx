import { useMemo, useState, type ReactNode } from 'react';
import { LIMITS, countUnsafeCharacters, toSafeLine, toSafeText } from '@arda/domain';
import { describeMissingBody, type Message } from '@arda/proto';
import { capitalize, formatCount, formatCountWithNoun } from './format';

const PREVIEW_CHARACTERS = 1500;
const PREVIEW_LINES = 20;

/** Renders untrusted `text` as one sanitized line, isolated from the surrounding text direction. */
export function SafeLine({ text }: { text: string | undefined }): ReactNode {
  const line = toSafeLine(text ?? '', LIMITS.cwdCharacters);
  return line === '' ? <span className="muted">—</span> : <bdi title={line}>{line}</bdi>;
}

/** Renders the status reason `text`, capitalized because the mesh returns a lowercase clause. */
export function Reason({ text = '' }: { text: string | undefined }): ReactNode {
  return <SafeLine text={capitalize(text)} />;
}

/** Renders the body of `message` as sanitized plain text. A long body is initially collapsed. */
export function MessageBody({
  message,
}: {
  message: Pick<Message, 'body' | 'bodyErased' | 'bodyEvicted'>;
}): ReactNode {
  const [isExpanded, setIsExpanded] = useState(false);
  const { body: text, bodyErased } = message;
  const unsafeCount = useMemo(() => countUnsafeCharacters(text), [text]);
  if (bodyErased) return <p className="muted">The body {describeMissingBody(message)}.</p>;
  if (text === '') return null;
  const preview = text.slice(0, PREVIEW_CHARACTERS).split('\n', PREVIEW_LINES).join('\n');
  return (
    <>
      <p className="body" dir="auto">
        {toSafeText(isExpanded ? text : preview)}
      </p>
      {unsafeCount > 0 && (
        <p className="hint">
          The body has {formatCountWithNoun(unsafeCount, 'control or invisible character')}, not shown here.
        </p>
      )}
      {preview.length < text.trimEnd().length && (
        <button className="link" onClick={() => setIsExpanded(!isExpanded)}>
          {isExpanded ? 'Show less' : `Show all ${formatCount(text.length)} characters`}
        </button>
      )}
    </>
  );
}
