// Someone has published since the draft was started. Their change joins the draft, and neither is lost.
import { html, useState } from "../vendor/libraries.js";
import { useCall } from "../api.js";
import { Answer, Changes, Dialog, Notice } from "../widgets.js";

export function NewerRelease({ state: { release, live }, draft }) {
  const [isOpen, setOpen] = useState(false);
  return html`
    <${Notice} tone="warn">
      <span>
        ${release ? html`<bdi>${release.author}</bdi> published release ${release.number}` : "The live rules changed"}
        ${" "}while you were editing${release?.note ? html`: “<bdi>${release.note}</bdi>”` : ""}. Your draft is safe, but lacks that change.
      </span>
      <button onClick=${() => setOpen(true)}>See it and bring it in</button>
    <//>
    ${isOpen && html`<${Joining} key=${live.stamp} live=${live} draft=${draft} onClose=${() => setOpen(false)} />`}`;
}

function Joining({ live, draft, onClose }) {
  const texts = ({ text, tests }) => ({ text, tests });
  const answer = useCall("combine", { base: texts(draft.base), mine: texts(draft), theirs: texts(live) });
  const [choices, setChoices] = useState({});

  function submit(event) {
    event.preventDefault();
    const joined = (name) => answer.data[name].parts.map((part, at) => (typeof part === "string" ? part : part[choices[name + at]])).join("");
    draft.change({ base: live, text: joined("text"), tests: joined("tests") });
  }

  const clash = (name) => (part, at) => typeof part !== "string" && html`<fieldset>
    <legend>You both changed these lines of the ${name === "text" ? "rules" : "tests"}</legend>
    ${[["mine", "Keep mine"], ["theirs", "Keep theirs"]].map(([side, label]) => html`<label class="tick">
      <input type="radio" required name=${name + at} onChange=${() => setChoices({ ...choices, [name + at]: side })} />${label}
    </label><pre class="diff"><div>${part[side] || "(removed)"}</div></pre>`)}
  </fieldset>`;

  return html`<${Dialog} title="What was published meanwhile" onClose=${onClose}>
    <${Answer} of=${answer}>${({ text, tests }) => html`<form onSubmit=${submit}>
      <${Changes} of=${{ diff: text.changes, tests_diff: tests.changes }} />
      ${text.parts.map(clash("text"))}${tests.parts.map(clash("tests"))}
      <footer><button type="button" onClick=${onClose}>Later</button><button class="primary" disabled=${answer.isStale}>Bring it into my draft</button></footer>
    </form>`}<//>
  <//>`;
}
