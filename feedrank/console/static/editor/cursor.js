// Where the cursor stands in YAML that is still being typed, which a parser would refuse.

const TOKEN = /"(?:[^"\\]|\\.)*"?|'[^']*'?|:(?=\s|$)|[{}[\],]|\s+#.*|^#.*|\s+|(?:[^\s:{}[\],]|:(?!\s|$))+/g;

// Returns the open maps and lists, outermost first, and the word that is being typed. Null in a comment.
// A map has the `key` whose value the cursor is in, if any, and the `values` typed so far.
export function placeAfter(text) {
  const [frames, lines] = [[], text.split("\n")];
  let word = "";
  for (const [at, line] of lines.entries()) {
    const isLast = at === lines.length - 1;
    if (!isLast && /^\s*(#|$)/.test(line)) continue;
    word = "";
    for (const token of (frames.at(-1)?.isFlow ? line : enterLine(frames, line)).match(TOKEN) ?? []) {
      const frame = frames.at(-1);
      if (/^\s*#/.test(token)) {
        if (isLast) return null;
      } else if (token === "{" || token === "[") {
        frames.push({ isFlow: true, isList: token === "[", values: {} });
        word = "";
      } else if (frame?.isFlow && "]},".includes(token)) {
        if (token === ",") frame.key = undefined;
        else frames.pop();
        word = "";
      } else if (token === ":" && frame && frame.key === undefined) {
        [frame.key, word] = [word.trim(), ""];
      } else {
        word = (word + token).trimStart();
        if (frame?.key) frame.values[frame.key] = word.trim();
      }
    }
  }
  return { frames, word };
}

// Closes and opens blocks by the line's indent and dashes, and returns the rest of it.
function enterLine(frames, line) {
  const [start] = line.match(/^ *(- +)*/);
  const dashes = [...start.matchAll(/-/g)].map((dash) => dash.index);
  const first = dashes[0] ?? start.length;
  const isOver = (frame) => frame.indent > first || (frame.indent === first && frame.isList);
  while (frames.length && isOver(frames.at(-1))) frames.pop();
  frames.push(...dashes.map((indent) => ({ indent, isList: true, values: {} })));
  const rest = line.slice(start.length);
  if (/^[{[]/.test(rest)) return rest;
  if (frames.at(-1)?.indent === start.length) frames.at(-1).key = undefined;
  else frames.push({ indent: start.length, values: {} });
  return rest;
}
