// Each view has an address. It is in the fragment, so the server has one path and never sees what is searched for there.

import { useEffect, useState } from "preact/hooks";
import type { Subject } from "./replies";

type Parameters = Record<string, string | undefined>;

export interface Address {
  path: string[];
  parameters: Parameters;
}

export function href(path: (string | number)[], parameters: Parameters = {}): string {
  const given = Object.entries(parameters).filter((entry): entry is [string, string] => Boolean(entry[1]));
  const query = given.length > 0 ? `?${new URLSearchParams(given)}` : "";
  return `#/${path.map(encodeURIComponent).join("/")}${query}`;
}

export const subjectHref = ({ kind, name }: Subject, parameters?: Parameters): string => href([kind, name], parameters);
export const jobHref = (id: number): string => href(["job", id]);
export const runHref = (workflow: string, id: string): string => href(["workflow", workflow, id]);

function current(): Address {
  const [, path = "", query = ""] = /^#?\/?([^?]*)\??(.*)/s.exec(location.hash) ?? [];
  const parameters = Object.fromEntries(new URLSearchParams(query));
  try {
    return { path: path.split("/").filter(Boolean).map(decodeURIComponent), parameters };
  } catch {
    return { path: [path], parameters };
  }
}

export function useAddress(): Address {
  const [address, setAddress] = useState(current);
  useEffect(() => {
    const follow = (): void => setAddress(current());
    follow();
    addEventListener("hashchange", follow);
    return () => removeEventListener("hashchange", follow);
  }, []);
  return address;
}
