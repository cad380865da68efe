import type { StoreEvent } from "quaystore";
import { Crew } from "./crew";
import { announce, byId, setText, showProblem } from "./dom";
import { Monitor } from "./monitor";
import { showBoard } from "./panels/board";
import { showChart } from "./panels/chart";
import { showCheckout } from "./panels/checkout";
import { showControls } from "./panels/controls";
import { jobDetails } from "./panels/details";
import { showLock } from "./panels/lock";
import { showSchedule } from "./panels/schedule";
import { showStream } from "./panels/stream";
import { showTabs } from "./panels/tabs";
import { openShop } from "./shop";
import { simulateShoppers } from "./shoppers";
import { showSnippets } from "./snippets";
import { nameThisTab } from "./tab";

function onEvent(event: StoreEvent): void {
  if (event.type === "reconnected") announce("The database has a new owner, and the work goes on.");
  if (event.type === "error") showProblem(event.error);
}

async function main(): Promise<void> {
  showSnippets();
  const shop = await openShop(onEvent);
  const tab = await nameThisTab();
  const monitor = new Monitor(shop);
  const crew = new Crew(tab);

  await showCheckout(shop, monitor);
  await showSchedule(shop, monitor);
  showControls(shop, monitor, crew);
  showBoard(monitor, jobDetails(shop, monitor));
  showChart(monitor);
  showStream(shop, monitor);
  showLock(shop, monitor, tab);
  await monitor.start();
  byId("panels").inert = false;
  showTabs(tab);
  simulateShoppers(shop);
}

main().catch((error) => {
  setText(byId("role"), "The database did not open");
  showProblem(error);
});
