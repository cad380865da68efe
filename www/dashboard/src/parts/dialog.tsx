// Asking before a change, and saying how it went.

import type { ComponentChildren, VNode } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { messageOf } from "../client";

const NEWS_MS = 6000;
let newsTimer: ReturnType<typeof setTimeout> | undefined;

/** Shows a line for a while, which a screen reader says too. */
export function announce(news: string): void {
  const line = document.getElementById("news") as HTMLElement;
  line.textContent = news;
  clearTimeout(newsTimer);
  newsTimer = setTimeout(() => line.replaceChildren(), NEWS_MS);
}

interface DialogProps {
  title: string;
  onClose(): void;
  onSubmit(form: FormData): void;
  children: ComponentChildren;
}

/** It is modal for as long as it is rendered. */
export function Dialog({ title, onClose, onSubmit, children }: DialogProps): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  useLayoutEffect(() => {
    const opener = document.activeElement as HTMLElement | null;
    dialog.current?.showModal();
    // The browser gives the focus back only to a dialog that is closed, and this one is removed.
    return () => queueMicrotask(() => opener?.focus({ preventScroll: true }));
  }, []);
  return (
    <dialog ref={dialog} aria-labelledby={titleId} onClose={onClose}>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          onSubmit(new FormData(event.currentTarget));
        }}
      >
        <h2 id={titleId}>{title}</h2>
        {children}
      </form>
    </dialog>
  );
}

interface AskProps {
  /** The button that opens the dialog. */
  button: string;
  title: string;
  /** The button that makes the change. */
  confirm: string;
  isDangerous?: boolean;
  /** Makes the change, and gives what to announce. If it throws, the dialog stays open and says why. */
  act(form: FormData): Promise<string>;
  children: ComponentChildren;
}

/** A button for one change, which asks first. */
export function Ask({ button, title, confirm, isDangerous, act, children }: AskProps): VNode {
  const [state, setState] = useState<{ isActing?: boolean; problem?: string }>();
  async function submit(form: FormData): Promise<void> {
    if (state?.isActing) return;
    setState({ isActing: true });
    try {
      announce(await act(form));
      setState(undefined);
    } catch (error) {
      setState({ problem: messageOf(error) });
    }
  }
  return (
    <>
      <button type="button" onClick={() => setState({})}>
        {button}
      </button>
      {state && (
        <Dialog title={title} onClose={() => setState(undefined)} onSubmit={submit}>
          {children}
          {state.problem && (
            <p class="problem" role="alert">
              {state.problem}
            </p>
          )}
          <div class="buttons">
            <button type="button" onClick={() => setState(undefined)}>
              Back
            </button>
            <button type="submit" class={isDangerous ? "primary danger" : "primary"} aria-disabled={state.isActing}>
              {confirm}
            </button>
          </div>
        </Dialog>
      )}
    </>
  );
}
