// A workflow, and its newest run's journal. All that is shown is read from the file, so it is the same after a reload.

import type { Run, RunDetails, StepInfo } from "quaystore";
import { byId, make, setChildren, setText } from "../dom";
import type { Monitor } from "../monitor";
import type { Shop } from "../shop";
import { secondsUntil, sleep } from "../time";

const PAY_WITHIN_MS = 60_000;
const SHIPPING_MS = 10_000;

async function checkOut(run: Run<{ item: string }, true>): Promise<string> {
  const card = await run.step("hold the card", async () => {
    await sleep(600);
    return `hold ${Math.floor(1000 + Math.random() * 9000)}`;
  });
  const event = await run.waitFor("payment", ["paid", "declined"], { timeout: PAY_WITHIN_MS });
  if (event?.name !== "paid") return run.step("refund", () => `refunded ${card}`);
  await run.sleep("shipping", SHIPPING_MS);
  return run.step("deliver", () => `delivered, on ${card}`);
}

function standing({ kind, status, result, dueAt }: StepInfo, run: RunDetails): string {
  if (status === "waiting") return run.finishedAt === null ? `${secondsUntil(dueAt ?? 0)} s left` : run.status;
  if (kind === "waitFor") return (result as { name: string } | null)?.name ?? "timed out";
  return typeof result === "string" ? result : status;
}

export function showCheckout({ checkout }: Shop, monitor: Monitor): void {
  checkout.work(checkOut);
  let shown: RunDetails | null = null;

  monitor.watch(({ run }) => {
    shown = run;
    const steps = run
      ? run.steps.map((step) =>
          make(
            "li",
            "",
            make("span", "what", step.name),
            make("span", step.status === "done" ? "good" : "", standing(step, run)),
          ),
        )
      : [];
    setChildren(byId("steps"), steps);
    setText(byId("run-status"), run ? `The run is ${run.status}.` : "");
    const awaitsPayment =
      run?.finishedAt === null && run.steps.some(({ name, status }) => name === "payment" && status === "waiting");
    for (const id of ["pay", "decline"]) byId<HTMLButtonElement>(id).disabled = !awaitsPayment;
  });
  const signal = (name: string) => () =>
    monitor.act(async () => shown && checkout.signal(shown.id, name, null, { dedupeKey: name }));
  byId("check-out").onclick = () => monitor.act(() => checkout.start({ item: "Lantern" }));
  byId("pay").onclick = signal("paid");
  byId("decline").onclick = signal("declined");
  byId("reload").onclick = () => location.reload();
}
