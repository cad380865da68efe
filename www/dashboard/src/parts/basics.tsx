// The small parts that every screen has. Text reaches the page only as text nodes.

import type { ComponentChildren, VNode } from "preact";
import { useEffect } from "preact/hooks";
import { subjectHref } from "../address";
import type { Reading } from "../polling";
import type { Count, Subject, Text } from "../replies";
import { absolute, counted, indented, label, relative } from "../words";

interface Children {
  children?: ComponentChildren;
}

export function Heading({ title, above, children }: { title: string; above?: ComponentChildren } & Children): VNode {
  useEffect(() => {
    document.title = `${title} · quaystore`;
  }, [title]);
  return (
    <header class="heading">
      <div>
        {above && <p class="above">{above}</p>}
        <h1>{title}</h1>
      </div>
      <div class="buttons">{children}</div>
    </header>
  );
}

export function Empty({ children }: Children): VNode {
  return <p class="empty">{children}</p>;
}

/** It floats, so that nothing moves when it comes or goes. */
export function Problem({ problem, hasData }: { problem: string | undefined; hasData: boolean }): VNode | null {
  if (!problem) return null;
  return (
    <p class={hasData ? "problem floating" : "problem"} role="alert">
      <b>{hasData ? "This is out of date." : "This cannot be shown."}</b> {problem} It is being tried again.
    </p>
  );
}

export function Loaded<Reply>({
  of,
  children,
}: {
  of: Reading<Reply>;
  children(reply: Reply): ComponentChildren;
}): VNode {
  return (
    <>
      <Problem problem={of.problem} hasData={of.reply !== undefined} />
      {of.reply === undefined ? !of.problem && <Empty>Loading…</Empty> : children(of.reply)}
    </>
  );
}

export function Status({ of, children }: { of: string } & Children): VNode {
  return <span class={`status ${of}`}>{children ?? label(of)}</span>;
}

export function Time({ at }: { at: number }): VNode {
  return <time title={absolute(at)}>{relative(at)}</time>;
}

export function Moment({ at }: { at: number }): VNode {
  return (
    <>
      {absolute(at)} <span class="muted">({relative(at)})</span>
    </>
  );
}

export function CountLink({ of, tone, href }: { of: Count; tone: string; href: string }): VNode {
  const title = of.isCapped ? "There may be more. Counting stops early, to spare the database." : undefined;
  return (
    <a class={of.count > 0 ? `count ${tone}` : "count none"} href={href} title={title}>
      {counted(of)}
    </a>
  );
}

export function SubjectLink({ of }: { of: Subject }): VNode {
  return (
    <>
      <a href={subjectHref(of)}>{of.name}</a> {of.kind !== "queue" && <span class="tag">{of.kind}</span>}
    </>
  );
}

/** One line of users' data. */
export function Preview({ of, tone = "" }: { of: Text | null; tone?: string }): VNode | null {
  return of && <code class={`preview ${tone}`}>{of.text.slice(0, 300)}</code>;
}

/** All of it. */
export function Block({ of, tone = "" }: { of: Text; tone?: string }): VNode {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it.
    <pre class={tone} tabIndex={0}>
      {of.isJson ? indented(of.text) : of.text}
      {of.isCut && <i class="muted"> … the rest is not shown</i>}
    </pre>
  );
}

export function Section({ title, children }: { title: string } & Children): VNode {
  return (
    <section class="card" aria-label={title}>
      <h2>{title}</h2>
      {children}
    </section>
  );
}

/** Names and their values. One with no value is left out. */
export function Facts({ of }: { of: Record<string, ComponentChildren> }): VNode {
  const known = Object.entries(of).filter(([, value]) => value !== null && value !== undefined && value !== false);
  return (
    <dl>
      {known.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

export interface Column<Row> {
  title: string;
  /** `number` is set to the right, `wide` takes the room that is left, and `narrow` has no title on a phone. */
  kind?: "number" | "wide" | "narrow" | "name";
  head?: ComponentChildren;
  cell(row: Row): ComponentChildren;
}

/** On a phone each row becomes a card, whose cells carry their columns' titles. */
export function Table<Row>({
  columns,
  rows,
  keyOf,
}: {
  columns: Column<Row>[];
  rows: Row[];
  keyOf(row: Row, index: number): string | number;
}): VNode {
  return (
    <table>
      <thead>
        <tr>
          {columns.map(({ title, kind, head }) => (
            <th key={title} class={kind} scope="col">
              {head ?? title}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((row, index) => (
          <tr key={keyOf(row, index)}>
            {columns.map(({ title, kind, cell }) => (
              <td key={title} class={kind} data-title={title}>
                {cell(row)}
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

/** Links to a list's first page and its next one. */
export function Pager({
  first,
  next,
}: {
  first: string | false | undefined;
  next: string | false | null | undefined;
}): VNode {
  return (
    <p class="buttons pager">
      {first && <a href={first}>First page</a>}
      {next && <a href={next}>Next page</a>}
    </p>
  );
}
