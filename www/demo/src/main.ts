import type { StoreEvent } from "quaystore";
import { startBackground } from "./background";
import { Crew } from "./crew";
import { announce, byId, patiently, setText, showProblem } from "./dom";
import { Monitor } from "./monitor";
import { showCheckout } from "./panels/checkout";
import { showControls } from "./panels/controls";
import { showOrders } from "./panels/orders";
import { showTabs } from "./panels/tabs";
import { currentDatabase, reloadOnReset, removeOldDatabases, reset } from "./reset";
import { openShop } from "./shop";
import { showSnippets } from "./snippets";
import { nameThisTab } from "./tab";

function onEvent({ type, error }: StoreEvent): void {
  if (type === "reconnected") announce("The database has a new owner, and the work goes on.");
  if (type === "error" && !(error as { retryable?: boolean }).retryable) showProblem(error);
}

async function main(): Promise<void> {
  // First, so that it works whatever else fails.
  byId("reset").onclick = reset;
  reloadOnReset();
  showSnippets();
  await removeOldDatabases();

  const database = currentDatabase();
  const shop = await patiently(() => openShop(database, onEvent));
  const tab = await nameThisTab();
  const monitor = new Monitor(shop);
  await patiently(() => startBackground(shop, tab));
  await showOrders(shop, monitor);
  showCheckout(shop, monitor);
  showControls(shop, monitor, new Crew(tab, database));
  await monitor.start();
  byId("panels").inert = false;
  showTabs(tab, database);
  // Only now, so that the page is ahead of its frame in the line to own the file.
  byId<HTMLIFrameElement>("dashboard").src = "./dashboard.html";
}

main().catch((error) => {
  setText(byId("role"), "The database did not open");
  showProblem(error);
});
