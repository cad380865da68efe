// Inputs for numbers and durations, and reading them back.

import type { VNode } from "preact";
import { UNITS } from "../words";

export function NumberInput({
  name,
  title,
  value,
  min,
}: {
  name: string;
  title: string;
  value?: number | null | undefined;
  min?: number;
}): VNode {
  return <input type="number" name={name} aria-label={title} min={min} step={1} defaultValue={value ?? ""} />;
}

/** An amount and its unit. */
export function DurationInput({
  name,
  title,
  ms,
}: {
  name: string;
  title: string;
  ms?: number | null | undefined;
}): VNode {
  const [, unitMs] = UNITS.find(([, size]) => (ms || 60_000) % size === 0) ?? ["ms", 1];
  return (
    <span class="duration">
      <input type="number" name={name} aria-label={title} min={0} step="any" defaultValue={ms ? ms / unitMs : ""} />
      <select name={`${name} unit`} aria-label={`Unit of: ${title}`}>
        {UNITS.map(([unit, size]) => (
          <option key={unit} value={size} selected={size === unitMs}>
            {unit}
          </option>
        ))}
      </select>
    </span>
  );
}

/** Null if it was left empty. */
export function numberIn(form: FormData, name: string): number | null {
  const text = form.get(name);
  return text ? Number(text) : null;
}

export function durationIn(form: FormData, name: string): number | null {
  const amount = numberIn(form, name);
  return amount === null ? null : Math.round(amount * Number(form.get(`${name} unit`)));
}
