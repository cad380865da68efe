// Which tabs are open, going by the browser's Web Locks.

const PREFIX = "shop:";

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

/** quaystore has no call that names the owner, so this looks at the lock that the owner holds. */
export async function openTabs(database: string): Promise<{ name: string; isOwner: boolean }[]> {
  const { held = [] } = await navigator.locks.query();
  const owner = held.find(({ name }) => name === `quaystore:${database}:owner`)?.clientId;
  return held
    .flatMap(({ name, clientId }) =>
      name?.startsWith(PREFIX) ? [{ name: name.slice(PREFIX.length), isOwner: clientId === owner }] : [],
    )
    .sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
}
