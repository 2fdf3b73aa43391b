// CodeMirror as a component. Tab leaves it, so that a keyboard is never trapped.
import * as cm from "../vendor/libraries.js";
import { completionFrom } from "./completion.js";

const { html, useLayoutEffect, useRef } = cm;
const NONCE = document.querySelector("meta[name=style-nonce]").content;

// `problems` belong to the text as it is, or are null while it is being checked.
export function Editor({ label, text, hint = "", wraps = false, problems, vocabulary, onChange, view }) {
  const [element, latest] = [useRef(), useRef()];
  latest.current = { text, vocabulary, onChange };

  useLayoutEffect(() => {
    const complete = (context) => (latest.current.vocabulary ? completionFrom(latest.current.vocabulary)(context) : null);
    const report = ({ docChanged, state }) => {
      if (docChanged && state.doc.toString() !== latest.current.text) latest.current.onChange(state.doc.toString());
    };
    const extensions = [
      cm.EditorView.cspNonce.of(NONCE),
      cm.EditorView.contentAttributes.of({ "aria-label": label }),
      cm.EditorView.updateListener.of(report),
      wraps ? cm.EditorView.lineWrapping : [],
      cm.lintGutter(),
      cm.lineNumbers(),
      cm.history(),
      cm.drawSelection(),
      cm.highlightActiveLine(),
      cm.bracketMatching(),
      cm.placeholder(hint),
      cm.yaml(),
      cm.syntaxHighlighting(cm.classHighlighter),
      cm.autocompletion({ override: [complete], icons: false }),
      cm.keymap.of([...cm.defaultKeymap, ...cm.historyKeymap, ...cm.searchKeymap, ...cm.lintKeymap]),
    ];
    view.current = new cm.EditorView({ doc: text, extensions, parent: element.current });
    return () => view.current.destroy();
  }, []);

  useLayoutEffect(() => replaceText(view.current, text), [text]);

  useLayoutEffect(() => {
    const { state } = view.current;
    if (problems) view.current.dispatch(cm.setDiagnostics(state, problems.map((each) => marked(state.doc, each))));
  }, [problems]);

  return html`<div class="editor" ref=${element} />`;
}

// Only what differs is replaced, so that it can be undone and is scrolled to.
function replaceText(view, text) {
  const old = view.state.doc.toString();
  if (old === text) return;
  let [from, kept] = [0, 0];
  const shorter = Math.min(old.length, text.length);
  while (from < shorter && old[from] === text[from]) from++;
  while (kept < shorter - from && old.at(-1 - kept) === text.at(-1 - kept)) kept++;
  const changes = view.state.changes({ from, to: old.length - kept, insert: text.slice(from, text.length - kept) });
  view.dispatch({ changes, selection: { anchor: Math.min(from, changes.newLength) }, scrollIntoView: true });
}

// The server counts columns in characters, and the editor in UTF-16 units.
function startOf(doc, { line, column }) {
  const found = doc.line(Math.min(line ?? 1, doc.lines));
  return found.from + [...found.text].slice(0, (column ?? 1) - 1).join("").length;
}

function marked(doc, problem) {
  const from = startOf(doc, problem);
  const [word] = doc.sliceString(from, doc.lineAt(from).to).match(/^.?[^\s,:}\]]*/);
  return { from, to: from + word.length, severity: problem.severity, message: `${problem.cause}: ${problem.fix}` };
}

export function goTo(view, problem) {
  view.dispatch({ selection: { anchor: startOf(view.state.doc, problem) }, scrollIntoView: true });
  view.focus();
}
