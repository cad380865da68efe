// The order form, its receipt, your orders and the newest ones, and the last notification.

import { byId, make, repeat, setChildren, setText } from "../dom";
import type { Monitor, OrderRow } from "../monitor";
import { placeOrder, type Receipt } from "../order";
import { CUSTOMERS, ITEMS, type Sale, type Shop, saveSetting } from "../shop";

function itemChoice({ name, packMs }: (typeof ITEMS)[number], index: number): HTMLElement {
  const radio = Object.assign(make("input"), { type: "radio", name: "item", value: name, checked: index === 0 });
  return make("label", "", radio, make("b", "", name), make("small", "", `${packMs / 1000} s to pack`));
}

function showWrites(receipt?: Receipt): void {
  const writes = receipt
    ? [`Row #${receipt.order}`, `Job #${receipt.job}`, `Event #${receipt.offset}`, "Notification"]
    : ["A row", "A job", "An event", "A notification"];
  byId("writes").replaceChildren(...writes.map((write) => make("li", "", write)));
}

function showOutcome(receipt: Receipt | undefined): void {
  showWrites(receipt);
  byId("receipt").dataset.outcome = receipt ? "committed" : "rolled-back";
  setText(byId("outcome"), receipt ? "Committed together" : "Rolled back: none of these was written");
}

/** It goes by the order's job, so whatever the dashboard does to that shows here. */
function stateOf({ packed, details }: OrderRow): [tone: string, words: string] {
  if (packed || details?.status === "done") return ["good", "packed"];
  if (!details || details.status === "cancelled") return ["bad", "cancelled"];
  if (details.status === "dead") return ["bad", "failed"];
  if (details.status === "running") return ["", `packing, try ${details.attempts}`];
  return ["", details.status === "retrying" ? "to be tried again" : "waiting"];
}

function orderRow(order: OrderRow): HTMLElement {
  const { id, customer, item, note, job } = order;
  const what = make("span", "what", `${item} for ${customer} `, make("i", "", note));
  const state = Object.assign(make("a", ...stateOf(order)), {
    href: `./dashboard.html#/job/${job}`,
    target: "dashboard",
  });
  return make("li", "", make("span", "id", `#${id}`), what, state);
}

export async function showOrders(shop: Shop, monitor: Monitor): Promise<void> {
  const form = byId<HTMLFormElement>("order-form");
  const customer = byId<HTMLSelectElement>("customer");
  byId("items").append(...ITEMS.map(itemChoice));
  customer.append(...CUSTOMERS.map((name) => new Option(name)));
  showWrites();

  form.onsubmit = (event) => {
    event.preventDefault();
    const item = String(new FormData(form).get("item"));
    const order = { customer: customer.value, item, note: byId<HTMLInputElement>("note").value };
    const rollsBack = byId<HTMLInputElement>("roll-back").checked;
    void monitor.act(async () => showOutcome(await placeOrder(shop, order, { isYours: true, rollsBack })));
  };
  monitor.bind(
    byId("shoppers"),
    ({ settings }) => settings.shoppers,
    (on) => saveSetting(shop.store, "shoppers", on),
  );
  monitor.watch(({ yourOrders, newestOrders }) => {
    setChildren(byId("your-orders"), yourOrders.map(orderRow));
    setChildren(byId("orders"), newestOrders.map(orderRow));
  });
  for (const list of ["your-orders", "orders"])
    byId(list).onclick = ({ target }) => target instanceof HTMLAnchorElement && byId("dashboard").scrollIntoView();

  const listener = await shop.store.listen<Sale>("orders");
  void repeat(0, async () => {
    const { value } = await listener.next();
    if (!value || value.missed) return;
    const { order, item, customer } = value.payload;
    setText(byId("heard"), `order #${order}, ${item} for ${customer}`);
  });
}
