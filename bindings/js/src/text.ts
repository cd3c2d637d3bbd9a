/** Text for people. Workers use this too, so it imports nothing. */

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Spells out control characters, which a terminal would obey. */
export function printable(text: string): string {
  const escape = (control: string): string => {
    const digits = control.charCodeAt(0).toString(16).padStart(2, '0');
    return `\\${digits.length > 2 ? 'u' : 'x'}${digits}`;
  };
  return text.replace(/[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu, escape);
}
