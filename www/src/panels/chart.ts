// Two plots on one time axis, since a rate and a count have no scale in common.

import { byId, formatCount, setText } from "../dom";
import type { Monitor } from "../monitor";

const WINDOW_MS = 60_000;
const SAMPLE_EVERY_MS = 500;

/** Orders finish about once a second, so a shorter average would be all spikes. */
const AVERAGE_OVER_MS = 3000;

const SVG = "http://www.w3.org/2000/svg";

/** The least of 2, 5, 10, 20, 50… that is no less than `value`. */
function roundScale(value: number): number {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 2)));
  return ([1, 2, 5].find((step) => step * power >= Math.max(value, 2)) ?? 10) * power;
}

/** Gives the function that adds a point to the figure `id`. */
function plot(id: string): (at: number, value: number) => void {
  const figure = byId(id);
  const [latest, scale] = figure.querySelectorAll("b, small") as unknown as [Element, Element];
  const svg = figure.appendChild(document.createElementNS(SVG, "svg"));
  const area = svg.appendChild(document.createElementNS(SVG, "polygon"));
  const line = svg.appendChild(document.createElementNS(SVG, "polyline"));
  svg.setAttribute("viewBox", "0 0 100 100");
  svg.setAttribute("preserveAspectRatio", "none");
  svg.ariaHidden = "true";
  let points: { at: number; value: number }[] = [];

  return (now, value) => {
    points = [...points.filter(({ at }) => at >= now - WINDOW_MS), { at: now, value }];
    const top = roundScale(Math.max(...points.map((point) => point.value)));
    const x = (at: number): number => 100 - (100 * (now - at)) / WINDOW_MS;
    const path = points.map((point) => `${x(point.at)},${100 - (100 * point.value) / top}`).join(" ");
    line.setAttribute("points", path);
    area.setAttribute("points", `${x(points[0]?.at ?? now)},100 ${path} 100,100`);
    setText(latest, formatCount(value < 100 ? value : Math.round(value)));
    setText(scale, `0 to ${formatCount(top)}`);
  };
}

export function showChart(monitor: Monitor): void {
  const throughput = plot("throughput");
  const depth = plot("depth");
  const tallies: { at: number; done: number }[] = [];

  monitor.watch(({ queue, settings: { jobsDone } }) => {
    const now = performance.now();
    setText(byId("done"), formatCount(jobsDone));
    if (now - (tallies.at(-1)?.at ?? -SAMPLE_EVERY_MS) < SAMPLE_EVERY_MS) return;
    while (tallies[1] && tallies[1].at <= now - AVERAGE_OVER_MS) tallies.shift();
    const [first] = tallies;
    tallies.push({ at: now, done: jobsDone });
    throughput(now, first ? (1000 * (jobsDone - first.done)) / (now - first.at) : 0);
    depth(now, queue ? queue.ready + queue.delayed + queue.heldBack + queue.retrying + queue.running : 0);
  });
}
