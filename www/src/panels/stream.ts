import type { StreamEvent } from "quaystore";
import { QuaystoreError } from "quaystore/browser";
import { byId, formatCount, make, repeat, setChildren, setText } from "../dom";
import type { Monitor } from "../monitor";
import type { Sale, Shop } from "../shop";

const CONSUMERS = [
  { name: "analytics", restMs: 200 },
  { name: "accounts", restMs: 1500 },
];

async function consumeOne({ sales }: Shop, name: string): Promise<void> {
  const [event] = await sales.readFor(name, 1);
  if (!event) return;
  try {
    await sales.saveOffset(name, event.offset, { expected: event.offset - 1 });
  } catch (error) {
    // Another tab took this event first, or the consumer was rewound.
    if (!(error instanceof QuaystoreError && error.code === "OffsetConflict")) throw error;
  }
}

function eventRow({ offset, payload: { item, customer, note }, publishedAt }: StreamEvent<Sale>): HTMLElement {
  const what = make("span", "what", `${customer} bought: ${item} `, make("i", "", note));
  return make("li", "", make("span", "id", `#${offset}`), what, new Date(publishedAt).toLocaleTimeString());
}

export function showStream(shop: Shop, monitor: Monitor): void {
  for (const { name, restMs } of CONSUMERS) {
    const place = make("small");
    const bar = make("progress");
    const rewind = make("button", "", "Rewind");
    bar.ariaLabel = `Position of ${name}`;
    rewind.ariaLabel = `Rewind ${name}`;
    rewind.onclick = () => monitor.act(() => shop.sales.resetOffset(name, 0));
    byId("consumers").append(make("div", "consumer", make("b", "", name), place, rewind, bar));

    monitor.watch(
      ({
        stats: {
          streams: [stream],
        },
      }) => {
        const head = stream?.head ?? 0;
        const offset = stream?.consumers.find((consumer) => consumer.name === name)?.offset ?? 0;
        bar.value = offset / Math.max(head, 1);
        setText(
          place,
          `at ${formatCount(offset)}, ${offset < head ? `${formatCount(head - offset)} behind` : "caught up"}`,
        );
      },
    );
    void repeat(restMs, () => consumeOne(shop, name));
  }
  monitor.watch(({ events }) => setChildren(byId("events"), events.toReversed().map(eventRow)));
}
