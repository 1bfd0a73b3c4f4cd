// Tells an edit of the running program from another program, which must not be merged into it.

const DECLARATION =
  /^(?:(?:local|global)\s+function|function|local|global)\s+([\w.:]+(?:\s*,\s*\w+)*)|^(\w+)\s*=[^=]/gm;
const DRAW = /\bfunction\s+draw\b|\bdraw\s*=[^=]/;

/** The version of Lua that a script's first line asks for. */
export const versionOf = (source: string) => (/^--\s*Lua 5\.5\b/i.test(source) ? "5.5" : "5.4");

/** The names that lines with no indentation declare. */
function topLevelNames(source: string): Set<string> {
  return new Set([...source.matchAll(DECLARATION)].flatMap((match) => (match[1] ?? match[2]).split(/\s*,\s*/)));
}

/** Whether `edited` still defines `draw`, and more than half of the other top-level names of `running`, or all but one. */
export function isSameProgram(running: string, edited: string): boolean {
  if (versionOf(running) !== versionOf(edited)) return false;
  const [before, after] = [topLevelNames(running), topLevelNames(edited)];
  before.delete("draw");
  const kept = [...before].filter((name) => after.has(name)).length;
  return DRAW.test(edited) && (before.size === 0 || kept > before.size / 2 || (kept > 0 && kept === before.size - 1));
}
