// Strings reach the page only as text nodes, so a payload can never become markup.

import { sleep } from "./time";

export function byId<T extends HTMLElement = HTMLElement>(id: string): T {
  const found = document.getElementById(id);
  if (!found) throw new Error(`the page has no #${id}`);
  return found as T;
}

export function make<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  className = "",
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

/** Leaves unchanged text alone, which keeps a selection and spares a screen reader. */
export function setText(element: Element, text: string): void {
  if (element.textContent !== text) element.textContent = text;
}

/** Replaces the children, unless the new ones are the same. */
export function setChildren(parent: Element, children: Element[]): void {
  const isSame = (child: Element, index: number): boolean => child.isEqualNode(parent.children[index] ?? null);
  if (children.length !== parent.children.length || !children.every(isSame)) parent.replaceChildren(...children);
}

export const formatCount = new Intl.NumberFormat("en", { maximumFractionDigits: 1 }).format;

export function announce(news: string): void {
  setText(byId("news"), news);
}

export function showProblem(error: unknown): void {
  const text = error instanceof Error ? error.message : String(error);
  const isFull = /disk is full|quota/i.test(text);
  setText(byId("problem-text"), isFull ? "This site's storage is full. Reset the shop to empty it." : text);
  byId("problem").hidden = false;
  byId("problem-close").onclick = () => {
    byId("problem").hidden = true;
  };
}

/** How often, and how far apart, an action is tried while the database changes owner. */
const TRIES = 40;
const BETWEEN_TRIES_MS = 250;

/** Runs `action` again for as long as its error says that nothing was changed. */
export async function patiently<T>(action: () => Promise<T>): Promise<T> {
  for (let tried = 1; ; tried++) {
    try {
      return await action();
    } catch (error) {
      if (!(error as { retryable?: boolean }).retryable || tried === TRIES) throw error;
    }
    await sleep(BETWEEN_TRIES_MS);
  }
}

/** Runs `step` for as long as the page lives, resting between runs and outliving its failures. */
export async function repeat(restMs: number, step: () => Promise<unknown>): Promise<never> {
  for (;;) {
    await step().catch((error) => {
      // A change of owner, for one, is mended by the next run.
      if (!error?.retryable) showProblem(error);
    });
    await sleep(restMs);
  }
}
