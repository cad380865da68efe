import type { VNode } from "preact";
import { useRef } from "preact/hooks";
import { subjectHref } from "../address";
import { Section } from "../parts/basics";
import { useRead } from "../polling";
import type { Reads, Subject } from "../replies";
import { number } from "../words";
import { shapeOf } from "./error-shape";

type Group = Reads["deadGroups"]["groups"][number];

/** The groups keep the order in which they were first seen, so that none moves as its count changes. */
export function DeadGroups({ queue }: { queue: Subject }): VNode | null {
  const { reply } = useRead("deadGroups", { queue });
  const seen = useRef(new Map<string, Group>()).current;
  if (!reply) return null;
  for (const [text, group] of seen) seen.set(text, { ...group, count: 0 });
  for (const group of reply.groups) {
    const text = shapeOf(group.error);
    const earlier = seen.get(text);
    seen.set(text, {
      ...(earlier ?? group),
      varies: group.varies || Boolean(earlier?.count),
      count: group.count + (earlier?.count ?? 0),
    });
  }
  if (seen.size === 0) return null;

  const others = reply.lookedAt - reply.groups.reduce((all, { count }) => all + count, 0);
  return (
    <Section title={reply.isCapped ? `The newest ${number(reply.lookedAt)} dead jobs, by error` : "Dead jobs by error"}>
      <ul class="groups">
        {[...seen].map(([text, { count, error, varies }]) => {
          const line = <code class="preview">{error?.text.slice(0, 300) || "No error was recorded"}</code>;
          return (
            <li key={text}>
              <b class={count > 0 ? "dead" : "none"}>{number(count)}</b>
              {text ? (
                <a class="sample" href={subjectHref(queue, { status: "dead", alike: text })}>
                  {line}
                </a>
              ) : (
                line
              )}
              {varies && <span class="tag">and alike</span>}
            </li>
          );
        })}
      </ul>
      {others > 0 && <p class="muted">{number(others)} more have other errors.</p>}
    </Section>
  );
}
