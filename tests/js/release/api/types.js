// Compares two packages' `.d.ts`, from each entry down to every option, parameter and field.
//
// Asking whether one is assignable to the other would not do: that fails on every class with private fields, and passes
// when an optional property is removed. So the compiler only resolves the types, and we walk the two side by side.

import fs from "node:fs";
import path from "node:path";
import ts from "typescript";

// Which way a value travels decides what may be added to its type.
const TO_USER = "to the user";
const FROM_USER = "from the user";
/** An exported type on its own. The functions that use it show which way it travels. */
const UNKNOWN = "unknown";
const REVERSED = { [TO_USER]: FROM_USER, [FROM_USER]: TO_USER, [UNKNOWN]: UNKNOWN };

const isOptional = (property) => Boolean(property.flags & ts.SymbolFlags.Optional);
const membersOf = (type) => (type.isUnion() ? type.types : [type]);
const hasStructure = (type) => Boolean(type.flags & (ts.TypeFlags.Object | ts.TypeFlags.Intersection));

/** Users get these from the package and hand them back. They never write one, so it may gain members. */
const isMadeByPackage = ({ symbol }) => Boolean(symbol?.flags & ts.SymbolFlags.Class) || symbol?.name === "Job";

class Comparison {
  problems = new Set();
  #program;
  #checker;
  /** For each direction and released type, the current types that it has been compared with. */
  #seen = { [TO_USER]: new Map(), [FROM_USER]: new Map(), [UNKNOWN]: new Map() };
  /** Going breadth first reports each problem under its shortest name. */
  #waiting = [];

  constructor(files) {
    const options = { strict: true, target: ts.ScriptTarget.ES2022, module: ts.ModuleKind.NodeNext, types: [] };
    this.#program = ts.createProgram(files, options);
    this.#checker = this.#program.getTypeChecker();
    for (const { messageText } of ts.getPreEmitDiagnostics(this.#program)) {
      // A type that does not resolve would be `any`, and hide what is behind it.
      this.problems.add(ts.flattenDiagnosticMessageText(messageText, " "));
    }
  }

  entries(name, ...files) {
    const checker = this.#checker;
    const modules = files.map((file) => checker.getSymbolAtLocation(this.#program.getSourceFile(file)));
    this.#waiting.push([name, ...modules.map((module) => checker.getTypeOfSymbol(module)), TO_USER]);

    const [released, current] = modules.map((module) => this.#exportedTypes(module));
    for (const [typeName, type] of released) {
      if (current.has(typeName)) this.#waiting.push([typeName, type, current.get(typeName), UNKNOWN]);
      else this.problems.add(`${name} no longer exports the type ${typeName}`);
    }
    while (this.#waiting.length > 0) this.#compare(...this.#waiting.shift());
  }

  #exportedTypes(module) {
    const checker = this.#checker;
    const types = new Map();
    for (const exported of checker.getExportsOfModule(module)) {
      const symbol = exported.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(exported) : exported;
      if (symbol.flags & ts.SymbolFlags.Type) types.set(exported.name, checker.getDeclaredTypeOfSymbol(symbol));
    }
    return types;
  }

  #isBuiltIn(type) {
    const declaration = type.symbol?.declarations?.[0];
    const isFromLibrary = declaration && this.#program.isSourceFileDefaultLibrary(declaration.getSourceFile());
    const isNamed = type.symbol?.flags & (ts.SymbolFlags.Interface | ts.SymbolFlags.Class);
    return Boolean(isFromLibrary && isNamed) || this.#checker.isTupleType(type);
  }

  /** What pairs a member of a union with its counterpart. Our own types' names play no part, as most are private. */
  #label(type) {
    if (this.#isBuiltIn(type)) return type.symbol?.name ?? "a tuple";
    if (type.isTypeParameter()) return "a type parameter";
    // These are compared where a function such as `open` has filled in their parameters.
    if (type.flags & ts.TypeFlags.Conditional) return "a conditional type";
    if (!hasStructure(type)) return this.#checker.typeToString(type);
    return type.getCallSignatures().length > 0 ? "a function" : "an object";
  }

  /** A union may hold several objects. The counterpart is then the one that lacks the fewest properties. */
  #counterpartOf(member, candidates) {
    const keys = [...this.#propertiesOf(member).keys()];
    const lacking = (other) => keys.filter((key) => !this.#propertiesOf(other).has(key)).length;
    const alike = candidates.filter((other) => this.#label(other) === this.#label(member));
    return alike.sort((a, b) => lacking(a) - lacking(b))[0];
  }

  #compare(name, released, current, direction) {
    const seen = this.#seen[direction];
    if (released === current || seen.get(released)?.includes(current)) return;
    // A plain type such as `number` is the same object everywhere, and each place must get its own report.
    if (membersOf(released).some(hasStructure)) seen.set(released, [...(seen.get(released) ?? []), current]);

    const unmatched = [...membersOf(current)];
    for (const member of membersOf(released)) {
      const index = unmatched.indexOf(this.#counterpartOf(member, unmatched));
      if (index < 0) this.problems.add(`${name} can no longer be ${this.#label(member)}`);
      else this.#compareMember(name, member, unmatched.splice(index, 1)[0], direction);
    }
    if (direction !== TO_USER) return;
    for (const member of unmatched) this.problems.add(`${name} can now be ${this.#label(member)}`);
  }

  #compareMember(name, released, current, direction) {
    if (!hasStructure(released)) return;
    if (this.#isBuiltIn(released)) {
      const [before, after] = [released, current].map((type) => this.#checker.getTypeArguments(type));
      for (const [index, type] of before.entries()) this.#waiting.push([name, type, after[index], direction]);
      return;
    }
    const ownDirection = direction === FROM_USER && isMadeByPackage(released) ? TO_USER : direction;
    this.#compareProperties(name, released, current, ownDirection);
    for (const kind of [ts.SignatureKind.Call, ts.SignatureKind.Construct]) {
      const [before, after] = [released, current].map((type) => this.#checker.getSignaturesOfType(type, kind));
      for (const [index, signature] of before.entries()) {
        if (after[index]) this.#compareSignatures(name, signature, after[index], ownDirection);
        else this.problems.add(`${name} has lost a signature`);
      }
    }
  }

  /** By name. A key such as `Symbol.asyncDispose` is given as it is written. */
  #propertiesOf(type) {
    const named = type.getProperties().map((property) => [this.#checker.symbolToString(property), property]);
    return new Map(named.filter(([key]) => !key.startsWith("#") && key !== "prototype"));
  }

  #compareProperties(name, released, current, direction) {
    const [before, after] = [released, current].map((type) => this.#propertiesOf(type));
    for (const [key, property] of before) {
      if (!after.has(key)) {
        this.problems.add(`${name}.${key} is gone`);
        continue;
      }
      const types = [property, after.get(key)].map((symbol) => this.#checker.getTypeOfSymbol(symbol));
      this.#waiting.push([`${name}.${key}`, ...types, direction]);
    }
    if (direction !== FROM_USER) return;
    for (const [key, property] of after) {
      const wasRequired = before.has(key) && !isOptional(before.get(key));
      if (!isOptional(property) && !wasRequired) this.problems.add(`${name}.${key} is now required`);
    }
  }

  #compareSignatures(name, released, current, direction) {
    const checker = this.#checker;
    for (const [index, parameter] of released.parameters.entries()) {
      const label = `${name}(${parameter.name})`;
      if (!current.parameters[index]) {
        this.problems.add(`${label} is gone`);
        continue;
      }
      const types = [parameter, current.parameters[index]].map((symbol) => checker.getTypeOfSymbol(symbol));
      this.#waiting.push([label, ...types, REVERSED[direction]]);
    }
    const required = ({ parameters }) =>
      parameters.filter(({ valueDeclaration }) => !checker.isOptionalParameter(valueDeclaration)).length;
    if (direction === TO_USER && required(current) > required(released)) {
      this.problems.add(`${name} needs more arguments`);
    }
    if ((current.typeParameters?.length ?? 0) < (released.typeParameters?.length ?? 0)) {
      this.problems.add(`${name} has lost a type parameter`);
    }
    this.#waiting.push([`${name}()`, released.getReturnType(), current.getReturnType(), direction]);
  }
}

/** From each entry's name to its `.d.ts`. */
function entriesOf(folder) {
  const { name, exports } = JSON.parse(fs.readFileSync(path.join(folder, "package.json"), "utf8"));
  const typesOf = (entry) => entry.types ?? entry.default?.types;
  const typed = Object.entries(exports).filter(([, entry]) => typesOf(entry));
  return new Map(typed.map(([key, entry]) => [path.posix.join(name, key), path.join(folder, typesOf(entry))]));
}

/** What would break a program written for the package in `releasedFolder`, were it given the other. */
export function typeProblems(releasedFolder, currentFolder) {
  const [released, current] = [releasedFolder, currentFolder].map(entriesOf);
  const comparison = new Comparison([...released.values(), ...current.values()]);
  for (const [name, file] of released) {
    if (current.has(name)) comparison.entries(name, file, current.get(name));
    else comparison.problems.add(`the entry ${name} is gone`);
  }
  return [...comparison.problems];
}
