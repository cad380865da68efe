// A list of jobs or runs whose rows stay where they are. Their statuses are kept current, and newer rows are offered.

import type { ComponentChildren, VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { messageOf } from "../client";
import { usePolling } from "../polling";
import type { Page } from "../replies";
import { plural } from "../words";
import { Empty, Problem } from "./basics";

const PAGE = 50;
const MOST_ROWS = 500;
/** So many of the first rows are read again, to see whether any is new. */
const NEWER_AMONG = 3;
/** One search gives up after so many requests, each of which looks at 1,000 jobs, and offers to go on. */
const STEPS_PER_SEARCH = 50;

export interface Source<Row> {
  /** It starts afresh when this changes. */
  key: string;
  page(cursor: string | undefined, limit: number): Promise<Page<Row>>;
  statuses(ids: number[]): Promise<[number, string][]>;
}

export interface List<Row> {
  /** Undefined until the first page has come. */
  rows: Row[] | undefined;
  /** What a row's status is now, or `gone`. */
  statusOf(row: Row): string;
  hasNewer: boolean;
  hasMore: boolean;
  isSearching: boolean;
  problem: string | undefined;
  reload(): void;
  loadMore(): void;
}

interface State<Row> {
  key: string;
  rows: Row[];
  cursor: string | null;
  statuses?: Map<number, string>;
  hasNewer?: boolean;
}

export function useSteadyList<Row extends { id: number; status: string }>(source: Source<Row>): List<Row> {
  const [loaded, setLoaded] = useState<State<Row>>();
  const [isSearching, setSearching] = useState(false);
  const [searchProblem, setSearchProblem] = useState<string>();
  const state = loaded?.key === source.key ? loaded : undefined;
  const searches = useRef(0);
  useEffect(() => () => void searches.current++, [source.key]);

  async function search(from?: State<Row>): Promise<void> {
    const thisSearch = ++searches.current;
    const found: Row[] = [];
    let cursor = from?.cursor ?? undefined;
    setSearching(true);
    try {
      for (let step = 0; step < STEPS_PER_SEARCH && found.length < PAGE; step++) {
        const page = await source.page(cursor, PAGE);
        if (thisSearch !== searches.current) return;
        found.push(...page.rows);
        cursor = page.cursor ?? undefined;
        if (cursor === undefined) break;
      }
      setLoaded({ key: source.key, rows: [...(from?.rows ?? []), ...found].slice(-MOST_ROWS), cursor: cursor ?? null });
    } finally {
      if (thisSearch === searches.current) setSearching(false);
    }
  }

  const problem = usePolling(source.key, async (isStale) => {
    if (!state) return search();
    const [statuses, newest] = await Promise.all([
      source.statuses(state.rows.map(({ id }) => id)),
      source.page(undefined, NEWER_AMONG),
    ]);
    if (isStale()) return;
    setSearchProblem(undefined);
    const hasNewer = newest.rows.some(({ id }) => !state.rows.some((row) => row.id === id));
    // With no row to read, nothing is moved by showing some.
    if (hasNewer && state.rows.length === 0) return search();
    setLoaded((latest) =>
      latest?.rows === state.rows ? { ...latest, statuses: new Map(statuses), hasNewer } : latest,
    );
  });

  const searchNow = (from?: State<Row>): void => void search(from).catch((error) => setSearchProblem(messageOf(error)));
  return {
    rows: state?.rows,
    statusOf: (row) => (state?.statuses ? (state.statuses.get(row.id) ?? "gone") : row.status),
    hasNewer: state?.hasNewer ?? false,
    hasMore: Boolean(state?.cursor),
    isSearching,
    problem: problem ?? searchProblem,
    reload: () => searchNow(),
    loadMore: () => searchNow(state),
  };
}

interface FrameProps<Row> {
  list: List<Row>;
  noun: string;
  /** What to say if nothing matches. */
  empty: string;
  tools?: ComponentChildren;
  isOldestFirst?: boolean;
  /** The address of the same list in the other order, if it has one. */
  otherOrder?: string;
  children(rows: Row[]): ComponentChildren;
}

export function ListFrame<Row>({
  list,
  noun,
  empty,
  tools,
  isOldestFirst,
  otherOrder,
  children,
}: FrameProps<Row>): VNode {
  const { rows, hasMore, hasNewer, isSearching, problem } = list;
  const order = isOldestFirst ? "oldest first" : "newest first";
  const unfinished = `None was found so far, among the ${noun}s of every queue. Look further${otherOrder ? ", or turn the order round" : ""}.`;
  return (
    <div class="card flush list">
      <div class="tools">
        {rows && (
          <span class="muted">
            {plural(rows.length, noun)} shown,{" "}
            {otherOrder ? (
              <a href={otherOrder} title="Turn the order round">
                {order}
              </a>
            ) : (
              order
            )}
            {hasMore && "; there may be more"}
          </span>
        )}
        <button type="button" class={hasNewer ? "link" : "link unseen"} onClick={list.reload}>
          {isOldestFirst ? "Refresh the list" : `Show newer ${noun}s`}
        </button>
        <div class="buttons">{tools}</div>
      </div>
      <Problem problem={problem} hasData={rows !== undefined} />
      {rows === undefined && !problem && <Empty>Searching…</Empty>}
      {rows?.length === 0 && <Empty>{hasMore ? unfinished : empty}</Empty>}
      {rows && rows.length > 0 && children(rows)}
      {hasMore && (
        <button type="button" class="more" aria-disabled={isSearching} onClick={() => isSearching || list.loadMore()}>
          {isSearching ? "Searching…" : "Look further"}
        </button>
      )}
    </div>
  );
}
