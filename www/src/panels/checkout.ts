// The order form, its receipt, the newest rows and the last notification.

import { byId, make, repeat, setChildren, setText } from "../dom";
import type { Monitor, OrderRow } from "../monitor";
import { placeOrder, type Receipt } from "../order";
import { CUSTOMERS, ITEMS, type Sale, type Shop, saveSetting } from "../shop";

function itemChoice({ name, packMs }: (typeof ITEMS)[number], index: number): HTMLElement {
  const radio = Object.assign(make("input"), { type: "radio", name: "item", value: name, checked: index === 0 });
  return make("label", "", radio, make("b", "", name), make("small", "", `${packMs / 1000} s to pack`));
}

function showReceipt(receipt?: Receipt): void {
  const writes = receipt
    ? [`Row #${receipt.order}`, `Job #${receipt.job}`, `Event #${receipt.offset}`, "Notification"]
    : ["A row", "A job", "An event", "A notification"];
  byId("writes").replaceChildren(...writes.map((write) => make("li", "", write)));
  if (!receipt) return;
  byId("receipt").dataset.outcome = receipt.committed ? "committed" : "rolled-back";
  setText(byId("outcome"), receipt.committed ? "Committed together" : "Rolled back: none of these exists");
}

function orderRow({ id, customer, item, note, packed }: OrderRow): HTMLElement {
  const what = make("span", "what", `${item} for ${customer} `, make("i", "", note));
  return make(
    "li",
    "",
    make("span", "id", `#${id}`),
    what,
    make("span", packed ? "good" : "", packed ? "packed" : "placed"),
  );
}

export async function showCheckout(shop: Shop, monitor: Monitor): Promise<void> {
  const form = byId<HTMLFormElement>("order-form");
  const customer = byId<HTMLSelectElement>("customer");
  byId("items").append(...ITEMS.map(itemChoice));
  customer.append(...CUSTOMERS.map((name) => new Option(name)));
  showReceipt();

  form.onsubmit = (event) => {
    event.preventDefault();
    const item = String(new FormData(form).get("item"));
    const order = { customer: customer.value, item, note: byId<HTMLInputElement>("note").value };
    const rollBack = byId<HTMLInputElement>("roll-back").checked;
    void monitor.act(async () => showReceipt(await placeOrder(shop, order, rollBack)));
  };
  monitor.bind(
    byId("shoppers"),
    ({ settings }) => settings.shoppers,
    (on) => saveSetting(shop, "shoppers", on),
  );
  monitor.watch(({ orders }) => setChildren(byId("orders"), orders.map(orderRow)));

  const listener = await shop.store.listen<Sale>("orders");
  void repeat(0, async () => {
    const { value } = await listener.next();
    if (!value || value.missed) return;
    const { order, item, customer } = value.payload;
    setText(byId("heard"), `order #${order}, ${item} for ${customer}`);
  });
}
