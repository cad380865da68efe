// The codes of the system's errors.

export function codeOf(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException | undefined)?.code;
}

/** Runs `action`, and gives `undefined` if it fails with one of `codes`. */
export function tolerating<T>(codes: string[], action: () => T): T | undefined {
  try {
    return action();
  } catch (error) {
    if (!codes.includes(codeOf(error) ?? "")) throw error;
    return undefined;
  }
}
