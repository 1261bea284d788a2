/** Capitalizes the first word of `text`, and appends a period if it has no final punctuation. */
export function toSentence(text: string): string {
  const capitalised = text.replace(/^[a-z](?=[a-z]* )/, (letter) => letter.toUpperCase());
  return text === '' || /[.?!]$/.test(text) ? capitalised : `${capitalised}.`;
}
