// The four lanes. Each shows a few cards and counts the rest, so its cost is the same for any number of jobs.

import type { QueueStats } from "quaystore";
import { byId, formatCount, make, setText } from "../dom";
import type { Monitor } from "../monitor";
import { Card, type Lane, laneOf } from "./card";

/** Shorter than the time between reads, so that a card is at rest when it is next measured. */
const SLIDE = { duration: 190, easing: "ease-out" };

const LANES: { lane: Lane; label: string; count(queue: QueueStats): number }[] = [
  { lane: "pending", label: "Pending", count: (queue) => queue.ready + queue.delayed + queue.heldBack },
  { lane: "running", label: "Running", count: (queue) => queue.running },
  { lane: "retrying", label: "Waiting to retry", count: (queue) => queue.retrying },
  { lane: "dead", label: "Dead", count: (queue) => queue.dead },
];

/** Runs `change`, and slides the cards that it moved from where they were. */
function sliding(cards: Map<number, Card>, change: () => void): void {
  const isStill = document.hidden || matchMedia("(prefers-reduced-motion: reduce)").matches;
  const measure = () =>
    (isStill ? [] : [...cards.values()]).map(({ element }) => [element, element.getBoundingClientRect()] as const);
  const before = new Map(measure());
  change();
  for (const [element, to] of measure()) {
    const from = before.get(element);
    if (from && (from.x !== to.x || from.y !== to.y))
      element.animate({ translate: [`${from.x - to.x}px ${from.y - to.y}px`, "0 0"] }, SLIDE);
  }
}

export function showBoard(monitor: Monitor, onSelect: (id: number) => void): void {
  const board = byId("board");
  const cards = new Map<number, Card>();
  const lanes = LANES.map((spec) => {
    const total = make("b", "count");
    const list = make("div", "cards");
    const more = make("small", "more");
    board.append(make("div", `lane ${spec.lane}`, make("h3", "", spec.label, " ", total), list, more));
    return { ...spec, total, list, more };
  });

  monitor.watch(({ jobs, queue }) => {
    const focused = board.contains(document.activeElement) ? (document.activeElement as HTMLElement) : null;
    const sorted = jobs.toSorted((a, b) => b.priority - a.priority || a.id - b.id);
    // The style sheet decides, since a phone has room for fewer.
    const room = Number(getComputedStyle(board).getPropertyValue("--cards-per-lane"));
    const gone = new Set(cards.keys());
    sliding(cards, () => {
      for (const { lane, count, total, list, more } of lanes) {
        const shown = sorted.filter((job) => laneOf(job) === lane).slice(0, room);
        for (const [index, job] of shown.entries()) {
          const card = cards.get(job.id) ?? new Card(job, onSelect);
          cards.set(job.id, card);
          gone.delete(job.id);
          card.update(job);
          if (list.children[index] !== card.element) list.insertBefore(card.element, list.children[index] ?? null);
        }
        const all = Math.max(queue ? count(queue) : 0, shown.length);
        setText(total, formatCount(all));
        setText(more, all > room ? `and ${formatCount(all - shown.length)} more` : "");
      }
      for (const id of gone) {
        cards.get(id)?.element.remove();
        cards.delete(id);
      }
    });
    // Moving or removing a card drops its focus, which would send the keyboard back to the top of the page.
    if (focused && document.activeElement !== focused)
      (focused.isConnected ? focused : board).focus({ preventScroll: true });
  });
}
