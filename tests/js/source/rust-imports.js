// Which file of a crate uses which. A name counts for the file that defines it, whatever re-exports it on the way.

const COMMENT_OR_LITERAL = /\/\/.*|r#"[\s\S]*?"#|'(?:\\.|[^\\'])'|"(?:\\[\s\S]|[^\\"])*"/g;
const UNIT_TESTS = /#\[cfg\(test\)\]\s*mod \w+ \{[\s\S]*/;
const USE = /(pub(?:\([^)]*\))? )?\buse ([^;]*);/g;
const PATH = /\b\w+(?:::\w+)+/g;

/** Yields `[name, segments]` for each name that a `use` brings in. */
function* namesOf(tree) {
  const groups = [[]];
  let segments = [];
  let alias;
  const tokens = `${tree},`.match(/as \w+|\w+|[{},]/g);
  for (const token of tokens) {
    if (token.startsWith("as ")) {
      alias = token.slice("as ".length);
    } else if (token === "{") {
      groups.push([...groups.at(-1), ...segments]);
      segments = [];
    } else if (token === "," || token === "}") {
      const whole = [...groups.at(-1), ...segments].filter((segment) => segment !== "self");
      if (segments.length > 0) yield [alias ?? whole.at(-1), whole];
      if (token === "}") groups.pop();
      segments = [];
      alias = undefined;
    } else {
      segments.push(token);
    }
  }
}

function parse(file, text) {
  const code = text.replace(COMMENT_OR_LITERAL, "").replace(UNIT_TESTS, "");
  const names = new Map();
  const used = [];
  for (const [, isReExport, tree] of code.matchAll(USE)) {
    for (const [name, segments] of namesOf(tree)) {
      names.set(name, segments);
      if (!isReExport) used.push(segments);
    }
  }
  for (const [inline] of code.replace(USE, "").matchAll(PATH)) used.push(inline.split("::"));
  const path = file
    .replace(/(^|\/)(mod|lib|main)\.rs$|\.rs$/, "")
    .split("/")
    .filter(Boolean);
  return { file, path, names, used };
}

/** Takes a map from each file's path within the crate to its text. Gives `[importer, imported]` pairs. */
export function rustImports(sources) {
  const parsed = [...sources].map(([file, text]) => parse(file, text));
  const moduleAt = (path) => parsed.find((module) => module.path.join() === path.join());

  /** Gives the module that defines what `segments` name, and whether they name that module itself. */
  function resolve(module, [first, ...rest]) {
    if (first === undefined) return { module, isModule: true };
    if (first === "crate") return resolve(moduleAt([]), rest);
    if (first === "super") return resolve(moduleAt(module.path.slice(0, -1)), rest);
    const child = moduleAt([...module.path, first]);
    const imported = module.names.get(first);
    // A function may have the name of the module that it is re-exported from.
    if (child && (rest.length > 0 || !imported)) return resolve(child, rest);
    if (imported && imported.length > 1 && (child || imported[0] !== first))
      return resolve(module, [...imported, ...rest]);
    return { module, isModule: false };
  }

  return parsed.flatMap((importer) => {
    // Importing a module uses nothing yet. The paths that go through it do.
    const items = importer.used.map((segments) => resolve(importer, segments)).filter(({ isModule }) => !isModule);
    return [...new Set(items.map(({ module }) => module.file))].map((file) => [importer.file, file]);
  });
}
