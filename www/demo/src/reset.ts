// Starting again. A full disk can refuse even a deletion, so the shop moves to a new file and the old one is removed.

import { sleep } from "./time";

const SETTING = "quaystore demo database";
const FIRST = "shop";

/** How long other tabs get to let go of the old file. One that is left is removed at the next load. */
const PATIENCE_MS = 3000;

export function currentDatabase(): string {
  return localStorage.getItem(SETTING) ?? FIRST;
}

export function reset(): void {
  localStorage.setItem(SETTING, `${FIRST}-${Date.now()}`);
  location.reload();
}

/** Follows a reset in another tab. */
export function reloadOnReset(): void {
  addEventListener("storage", ({ key }) => key === SETTING && location.reload());
}

export async function removeOldDatabases(): Promise<void> {
  const folder = await (await navigator.storage.getDirectory()).getDirectoryHandle("quaystore").catch(() => undefined);
  const names: string[] = [];
  for await (const name of folder?.keys() ?? []) names.push(name);
  for (const name of names.filter((name) => /^shop(-\d+)?$/.test(name) && name !== currentDatabase())) {
    const remove = (): Promise<boolean> | undefined =>
      folder?.removeEntry(name, { recursive: true }).then(
        () => true,
        (error) => error.name === "NotFoundError",
      );
    for (const giveUpAt = Date.now() + PATIENCE_MS; !(await remove()) && Date.now() < giveUpAt; ) await sleep(100);
  }
}
