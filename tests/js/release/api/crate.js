// The crate's public API, read from rustdoc's JSON, as a list of promises that a minor release must keep.
//
// cargo-semver-checks does not follow a re-export into another crate, and several of our types live in the core.
// Here an item is known only by the path that `quaystore` exports it under, wherever it is defined.

import fs from "node:fs";
import path from "node:path";
import process from "node:process";
import { repository } from "../../support/files.js";
import { run } from "../../support/processes.js";

const PRIVATE = "(private)";
/** Auto traits that stable Rust cannot name. */
const UNSTABLE_TRAITS = ["Freeze", "UnsafeUnpin", "StructuralPartialEq", "TrivialClone"];

/** Runs rustdoc on the workspace at `root`, and gives its description of the two crates. */
function document(root, output, flags) {
  const tool = (name) => path.join(repository, "tests/tools", name);
  const doc = ["cargo", "doc", "--quiet", "--locked", "--no-deps", "--lib", "-p", "quaystore", "-p", "quaystore-core"];
  fs.rmSync(path.join(output, "doc"), { recursive: true, force: true });
  run([tool("apart"), output, ...doc, ...flags], { cwd: root, env: { ...process.env, RUSTDOC: tool("rustdoc-json") } });
  return ["quaystore", "quaystore_core"].map((name) =>
    JSON.parse(fs.readFileSync(path.join(output, `doc/${name}.json`), "utf8")),
  );
}

/** An id means something only within one crate's JSON. The path of a definition is the same in both. */
const definitionOf = (crate, id) => crate.paths[id]?.path.join("::");
const kindOf = (item) => Object.keys(item.inner)[0];
const isExhaustive = (item) => !JSON.stringify(item.attrs).includes("non_exhaustive");

class Api {
  /** From each promise, spelled out in full, to a short name for it. */
  promises = new Map();
  #crates;
  /** From where a type or trait is defined to where it is exported. */
  #publicPaths = new Map();

  constructor(crates) {
    this.#crates = crates;
    const [crate] = crates;
    const exported = [...this.#exportsOf(crate, crate.index[crate.root], "quaystore")];
    for (const { crate, item, name } of exported) {
      if (item) this.#publicPaths.set(definitionOf(crate, item.id), name);
    }
    for (const { crate, item, name } of exported) {
      if (item) this.#addItem(crate, item, name);
      else this.#add(name, "from another crate");
    }
    for (const crate of crates) {
      for (const { inner } of Object.values(crate.index)) {
        if (inner.impl) this.#addImpl(crate, inner.impl);
      }
    }
  }

  /** Yields `{ crate, item, name }` for all that a module exports. What is not ours has only a name. */
  *#exportsOf(crate, module, prefix) {
    for (const id of module.inner.module.items) {
      const entry = crate.index[id];
      const { use } = entry.inner;
      const found = use ? this.#find(crate, use.id) : { crate, item: entry };
      const name = use?.is_glob ? prefix : `${prefix}::${use?.name ?? entry.name}`;
      if (found?.item.inner.module) yield* this.#exportsOf(found.crate, found.item, name);
      else yield { ...found, name };
    }
  }

  #find(from, id) {
    if (from.index[id]) return { crate: from, item: from.index[id] };
    for (const crate of this.#crates) {
      const isIt = (item) =>
        definitionOf(crate, item.id) === definitionOf(from, id) && crate.paths[item.id].kind === from.paths[id].kind;
      const item = Object.values(crate.index).find(isIt);
      if (item) return { crate, item };
    }
  }

  #nameOf(crate, id) {
    const definition = definitionOf(crate, id) ?? "quaystore";
    if (definition.startsWith("quaystore")) return this.#publicPaths.get(definition) ?? PRIVATE;
    // Other crates may move their items between modules too.
    const segments = definition.split("::");
    return `${segments[0]}::${segments.at(-1)}`;
  }

  /** A signature as text, less what callers cannot see: ids, how paths were written, and the names of parameters. */
  #spell(crate, signature) {
    return JSON.stringify(signature, (key, value) => {
      if (key === "sig") return { ...value, inputs: value.inputs.map(([name, type]) => [name === "self", type]) };
      if (value?.path !== undefined && value.id !== undefined) return [this.#nameOf(crate, value.id), value.args];
      return value;
    });
  }

  #add(name, detail) {
    this.promises.set(`${name} ${detail}`, name);
  }

  #addItem(crate, item, name, context) {
    const kind = kindOf(item);
    const inner = item.inner[kind];
    const add = (detail) => this.#add(name, this.#spell(crate, [kind, detail, context]));
    const addMembers = (ids) => {
      const members = ids.map((id) => crate.index[id]).filter(Boolean);
      for (const member of members) this.#addItem(crate, member, `${name}::${member.name}`);
      return members;
    };
    // Users may match on all of an exhaustive type, or implement all of a trait, so there an addition breaks them too.
    const addClosedList = (what, members) =>
      this.#add(`the ${what} of ${name}`, members.map((member) => member.name).sort());

    if (kind === "struct" || kind === "variant") {
      const shape = inner.kind.plain ?? inner.kind.struct;
      const ids = shape?.fields ?? inner.kind.tuple ?? [];
      const fields = addMembers(ids);
      const hasPrivateField = shape?.has_stripped_fields || ids.includes(null);
      if (isExhaustive(item) && !hasPrivateField) addClosedList("fields", fields);
      add(inner.generics);
    } else if (kind === "enum") {
      const variants = addMembers(inner.variants);
      if (isExhaustive(item)) addClosedList("variants", variants);
      add(inner.generics);
    } else if (kind === "trait") {
      const required = addMembers(inner.items).filter((member) => !member.inner.function?.has_body);
      addClosedList("required items", required);
      add([inner.generics, inner.bounds, inner.is_dyn_compatible]);
    } else {
      add(inner);
    }
  }

  #addImpl(crate, impl) {
    if (impl.blanket_impl || impl.is_negative) return;
    const header = this.#spell(crate, [impl.trait, impl.for]);
    if (header.includes(PRIVATE) || !header.includes('"quaystore::')) return;

    const type = impl.for.resolved_path ? this.#nameOf(crate, impl.for.resolved_path.id) : this.#spell(crate, impl.for);
    const members = impl.items.map((id) => crate.index[id]).filter(Boolean);
    if (!impl.trait) {
      for (const member of members) this.#addItem(crate, member, `${type}::${member.name}`, [impl.for, impl.generics]);
      return;
    }
    const trait = this.#nameOf(crate, impl.trait.id);
    if (UNSTABLE_TRAITS.includes(trait.split("::").at(-1))) return;
    const associatedTypes = members.map((member) => member.inner.assoc_type).filter(Boolean);
    this.#add(`impl ${trait} for ${type}`, header + this.#spell(crate, [impl.generics, associatedTypes]));
  }
}

/** The API of the workspace at `root`, with the features that `flags` choose. Cargo's output goes to `output`. */
export function crateApi(root, output, flags) {
  return new Api(document(root, output, flags)).promises;
}

/** The names of what was promised in `released`, and is gone or different in `current`. */
export function brokenPromises(released, current) {
  const broken = [...released].filter(([promise]) => !current.has(promise));
  return broken.map(([, name]) => name).sort();
}
