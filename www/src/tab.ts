// Which tabs are open, going by the browser's Web Locks.

import { DATABASE } from "./shop";

const PREFIX = "shop:";

/** quaystore has no call that names the owner, so this page looks at the lock that the owner holds. */
const OWNER_LOCK = `quaystore:${DATABASE}:owner`;

/** Takes the lowest free tab number, for as long as the page lives. */
export async function nameThisTab(): Promise<string> {
  for (let number = 1; ; number++) {
    const name = `Tab ${number}`;
    const isOurs = await new Promise<boolean>((resolve) => {
      void navigator.locks.request(PREFIX + name, { ifAvailable: true }, (lock) => {
        resolve(lock !== null);
        return lock && new Promise(() => {});
      });
    });
    if (isOurs) return name;
  }
}

export async function openTabs(): Promise<{ name: string; isOwner: boolean }[]> {
  const { held = [] } = await navigator.locks.query();
  const owner = held.find(({ name }) => name === OWNER_LOCK)?.clientId;
  return held
    .flatMap(({ name, clientId }) =>
      name?.startsWith(PREFIX) ? [{ name: name.slice(PREFIX.length), isOwner: clientId === owner }] : [],
    )
    .sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
}
