// Throughput, failures and waiting time, minute by minute.

import type { VNode } from "preact";
import { useEffect, useRef } from "preact/hooks";
import uPlot from "uplot";
import "uplot/dist/uPlot.min.css";
import { now } from "../client";
import type { Minute } from "../replies";
import { duration, number } from "../words";

const MINUTE = 60_000;
const HEIGHT = 130;

const compact = new Intl.NumberFormat("en", { notation: "compact" }).format;
const clockTime = new Intl.DateTimeFormat(undefined, { hour: "2-digit", minute: "2-digit", hourCycle: "h23" }).format;

/** One total for each of the last `length` minutes, over all of `minutes`. */
function byMinute(minutes: Minute[], length: number): Minute[] {
  const first = (Math.floor(now() / MINUTE) - length + 1) * MINUTE;
  const totals = Array.from({ length }, (_, index) => ({
    minute: first + index * MINUTE,
    done: 0,
    failed: 0,
    dead: 0,
    wait: { count: 0, total: 0, longest: 0 },
  }));
  for (const { minute, done, failed, dead, wait } of minutes) {
    const total = totals[(minute - first) / MINUTE];
    if (!total) continue;
    total.done += done;
    total.failed += failed;
    total.dead += dead;
    total.wait.count += wait.count;
    total.wait.total += wait.total;
    total.wait.longest = Math.max(total.wait.longest, wait.longest);
  }
  return totals;
}

interface Line {
  name: string;
  /** The class that gives its colour. */
  tone: string;
  value(minute: Minute): number | null;
}

/** A canvas knows no style sheet, so it is told the colour that an element would have. */
function colourOf(tone: string): string {
  const sample = document.body.appendChild(Object.assign(document.createElement("i"), { className: tone }));
  const { color } = getComputedStyle(sample);
  sample.remove();
  return color;
}

function optionsOf(lines: Line[], isTime: boolean, width: number): uPlot.Options {
  const axis = { stroke: () => colourOf("muted"), font: "11px system-ui, sans-serif", ticks: { show: false } };
  const series = lines.map(({ name, tone }, index) => ({
    label: name,
    stroke: () => colourOf(tone),
    fill: () =>
      colourOf(tone)
        .replace(")", index === 0 ? ", 0.14)" : ", 0)")
        .replace("rgb(", "rgba("),
    width: 1.5,
    points: { show: false },
    paths: uPlot.paths.stepped?.({ align: -1 }),
    value: (_: uPlot, value: number | null) => (value === null ? "" : (isTime ? duration : number)(value)),
  }));
  return {
    width,
    height: HEIGHT,
    padding: [8, 14, 0, 0],
    cursor: { y: false, drag: { x: false, y: false } },
    scales: { y: { range: (_, _least, most) => [0, Math.max(most ?? 0, 4) * 1.1] } },
    series: [{ label: "At", value: (_, seconds) => (seconds === null ? "" : clockTime(seconds * 1000)) }, ...series],
    axes: [
      {
        ...axis,
        size: 24,
        space: 70,
        grid: { show: false },
        values: (_, ticks) => ticks.map((seconds) => clockTime(seconds * 1000)),
      },
      {
        ...axis,
        size: 52,
        space: 28,
        grid: { stroke: () => colourOf("rule"), width: 1 },
        values: (_, ticks) => ticks.map((tick) => (isTime && tick > 0 ? duration(tick) : compact(tick))),
      },
    ],
  };
}

function Chart({
  title,
  figure,
  lines,
  minutes,
  isTime = false,
}: {
  title: string;
  figure: string;
  lines: Line[];
  minutes: Minute[];
  isTime?: boolean;
}): VNode {
  const holder = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot | null>(null);
  useEffect(() => {
    const element = holder.current as HTMLDivElement;
    const made = new uPlot(optionsOf(lines, isTime, element.clientWidth), [[], ...lines.map(() => [])], element);
    plot.current = made;
    const resizing = new ResizeObserver(() => made.setSize({ width: element.clientWidth, height: HEIGHT }));
    resizing.observe(element);
    return () => {
      resizing.disconnect();
      made.destroy();
    };
  }, []);
  useEffect(() => {
    plot.current?.setData([
      minutes.map(({ minute }) => minute / 1000),
      ...lines.map(({ value }) => minutes.map(value)),
    ]);
  }, [minutes]);
  return (
    <figure class="card chart">
      <figcaption>
        <h2>{title}</h2> <b>{figure}</b>
      </figcaption>
      <div ref={holder} class="plot" aria-hidden="true" />
    </figure>
  );
}

const DONE: Line[] = [{ name: "Done", tone: "done", value: ({ done }) => done }];
const FAILURES: Line[] = [
  { name: "Failed", tone: "retrying", value: ({ failed }) => failed },
  { name: "Dead", tone: "dead", value: ({ dead }) => dead },
];
const WAITS: Line[] = [
  { name: "Mean", tone: "ready", value: ({ wait }) => (wait.count > 0 ? wait.total / wait.count : null) },
  { name: "Longest", tone: "heldBack", value: ({ wait }) => (wait.count > 0 ? wait.longest : null) },
];

export function Charts({ minutes, length }: { minutes: Minute[]; length: number }): VNode {
  const totals = byMinute(minutes, length);
  const all = (value: (minute: Minute) => number): number => totals.reduce((sum, minute) => sum + value(minute), 0);
  const span = `in ${duration(length * MINUTE)}`;
  const waits = all(({ wait }) => wait.count);
  const meanWait = waits > 0 ? `${duration(all(({ wait }) => wait.total) / waits)} on average` : `no claims ${span}`;
  return (
    <div class="charts">
      <Chart
        title="Done per minute"
        figure={`${number(all(({ done }) => done))} ${span}`}
        lines={DONE}
        minutes={totals}
      />
      <Chart
        title="Failed attempts"
        figure={`${number(all(({ failed }) => failed))} ${span}`}
        lines={FAILURES}
        minutes={totals}
      />
      <Chart title="Wait for a worker" figure={meanWait} lines={WAITS} minutes={totals} isTime />
    </div>
  );
}

/** The last hour's throughput, small enough for a row. */
export function Sparkline({ minutes }: { minutes: Minute[] }): VNode {
  const totals = byMinute(minutes, 60);
  const top = Math.max(1, ...totals.map(({ done, failed }) => Math.max(done, failed)));
  const line = (field: "done" | "failed"): string =>
    totals.map((total, index) => `${index},${19 - (18 * total[field]) / top}`).join(" ");
  const all = (field: "done" | "failed"): number => totals.reduce((sum, total) => sum + total[field], 0);
  return (
    <svg class="sparkline" viewBox="0 0 59 20" preserveAspectRatio="none" role="img">
      <title>{`${number(all("done"))} done and ${number(all("failed"))} failed in the last hour`}</title>
      {all("failed") > 0 && <polyline class="retrying" points={line("failed")} />}
      <polyline class={all("done") > 0 ? "done" : "rule"} points={line("done")} />
    </svg>
  );
}
