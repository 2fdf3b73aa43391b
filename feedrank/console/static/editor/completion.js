// Completes keys and choices from the rules' JSON Schema, and fields and values from the data.
import { startCompletion } from "../vendor/libraries.js";
import { placeAfter } from "./cursor.js";

const GROUPS = ["any", "all", "none"];
const PLAIN = /^(?!null$)[\p{L}\p{N}_][\p{L}\p{N}_ .%/+-]*$/iu;
const typed = (value) => (PLAIN.test(value) && value === value.trim() ? value : JSON.stringify(value));

export function completionFrom(vocabulary) {
  return (context) => {
    const place = placeAfter(context.state.sliceDoc(0, context.pos));
    if (!place) return null;
    const isFresh = /[:{[,] ?$/.test(context.state.sliceDoc(Math.max(0, context.pos - 2), context.pos));
    const options = optionsAt(place.frames, vocabulary);
    const isKey = options[0]?.type === "property";
    const endsLine = context.state.sliceDoc(context.pos - 1, context.pos) === ":";
    if (!context.explicit && !place.word && (!isFresh || endsLine || isKey)) return null;
    return { from: context.pos - place.word.length, options };
  };
}

function optionsAt(frames, vocabulary) {
  const last = frames.at(-1);
  const wantsKey = last && !last.isList && last.key === undefined;
  const reached = follow(frames, vocabulary);
  const keys = wantsKey ? keysAt(reached, last, vocabulary) : [];
  // `- q1` in a list of values looks like the start of a key.
  return keys.length ? keys : valuesAt(reached, vocabulary);
}

// The schemas that the path leads to, with the item's field or the request's key that it passed through.
function follow(frames, { schema, fields, context }) {
  const forms = (node) => {
    if (node.$ref) return forms(schema.$defs[node.$ref.split("/").at(-1)]);
    return node.anyOf ? node.anyOf.flatMap(forms) : [node];
  };
  const dataOf = (nodes) => (nodes.includes(schema.$defs.Where) ? fields : nodes.includes(schema.$defs.When) ? context : null);
  let [nodes, key, field, values] = [[schema], null, null, []];
  for (const frame of frames) {
    const ofType = nodes.filter((node) => node.properties?.type && forms(node.properties.type)[0].enum?.[0] === frame.values.type);
    if (ofType.length && frame.key !== "type") nodes = ofType;
    if (frame.isList) nodes = nodes.flatMap((node) => (node.items ? forms(node.items) : []));
    else if (frame.key !== undefined) {
      key = frame.key;
      const data = dataOf(nodes);
      if (data && !GROUPS.includes(key)) [field, values] = [key, Object.hasOwn(data, key) ? data[key] : []];
      nodes = nodes.flatMap((node) => forms(node.properties?.[key] || node.additionalProperties || {}));
    }
  }
  return { nodes, key, field, values, data: dataOf(nodes) };
}

function keysAt({ nodes, key, data }, frame, { context }) {
  const described = new Map(Object.keys(data ?? {}).map((name) => [name, data === context ? "A key of requests." : "A field of items."]));
  for (const name of key === "surfaces" ? context.surface : []) described.set(name, "A surface of requests.");
  for (const node of nodes) {
    for (const [name, { description }] of Object.entries(node.properties ?? {})) described.set(name, described.get(name) ?? description);
  }
  return [...described]
    .filter(([name]) => !Object.hasOwn(frame.values, name))
    .map(([label, info]) => ({ label, info, type: "property", apply: insertKey }));
}

function insertKey(view, { label }, from, to) {
  const insert = view.state.sliceDoc(to, to + 1) === ":" ? typed(label) : `${typed(label)}: `;
  view.dispatch({ changes: { from, to, insert }, selection: { anchor: from + insert.length }, userEvent: "input.complete" });
  startCompletion(view);
}

function valuesAt({ nodes, key, field, values }, { fields, context, titles }) {
  const choices = nodes.flatMap((node) => node.enum ?? node.examples ?? []).filter((each) => typeof each !== "number");
  const isId = key === "item" || key === "items" || (field === "id" && [field, "not"].includes(key));
  const fromData = { per: Object.keys(fields), context: field ? Object.keys(context) : [] };
  const real = isId ? (fields.id ?? []) : [field, "not"].includes(key) ? values : Object.hasOwn(fromData, key) ? fromData[key] : [];
  return [...new Set([...choices.map(String), ...real])].map((label) => ({
    label,
    apply: typed(label),
    detail: isId && Object.hasOwn(titles, label) ? titles[label] : undefined,
  }));
}
