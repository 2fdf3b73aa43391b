// The first page: the draft on the left, and what it does on the right.
import { html, useRef, useState } from "../vendor/libraries.js";
import { useCall } from "../api.js";
import { Editor, goTo } from "../editor/editor.js";
import { Dialog, Failure, sentence } from "../widgets.js";
import { TaskForm } from "./form.js";
import { Preview } from "./preview.js";

const TESTS_HINT = "No tests yet. They run before every publish.\nClick an item in the preview and choose “Save as a test”.";

export function RulesPage({ state, draft, path }) {
  const [tab, setTab] = useState(path[0] === "tests" ? "tests" : "text");
  const [[task, setTask], [isDiscarding, setDiscarding]] = [useState(null), useState(false)];
  const views = { text: useRef(), tests: useRef() };
  const vocabulary = useCall("vocabulary");
  const check = useCall("check", { text: draft.text, tests: draft.tests }, { delay: 250, after: state.live.stamp });
  const found = { text: check.data?.problems, tests: check.data?.test_problems };
  const forms = vocabulary.data?.forms ?? {};
  const timezone = check.data?.timezone ?? "UTC";

  // An editor starts afresh with each release, or Ctrl+Z would take someone else's change out of the draft.
  const editor = (name, label, more) => html`<div class="holder" hidden=${tab !== name}>
    <${Editor} key=${draft.base.stamp} label=${label} text=${draft[name]} view=${views[name]} problems=${check.isStale ? null : found[name]}
      onChange=${(value) => draft.change({ [name]: value })} ...${more} />
  </div>`;
  const tabButton = (name, label) => html`<button aria-pressed=${tab === name} onClick=${() => setTab(name)}>
    ${label}${found[name]?.some((each) => each.severity === "error") && html` <span class="tag bad">problem</span>`}
  </button>`;

  return html`
    <section class="pane edit" aria-label="Edit">
      <h2><span class="step">1</span>Change the rules</h2>
      <p class="muted">Pick a task, or type below. Nothing goes live until you publish.</p>
      ${vocabulary.error && html`<${Failure} error=${vocabulary.error} retry=${vocabulary.retry} />`}
      <div class="tasks" role="group" aria-label="Tasks">
        ${Object.entries(forms).map(([name, form]) => html`<button title=${form.purpose} onClick=${() => setTask({ name })}>${form.title}</button>`)}
      </div>
      <div class="tabs">
        ${tabButton("text", "Rules")}${tabButton("tests", "Tests")}
        <span class="muted">Ctrl+Space suggests</span>
      </div>
      ${editor("text", "Rules in YAML", { vocabulary: vocabulary.data, wraps: true })}
      ${editor("tests", "Tests in YAML", { hint: TESTS_HINT })}
      <${Problems} check=${check} problems=${found[tab]} onPick=${(problem) => goTo(views[tab].current, problem)} />
      <footer>
        <button class="quiet" disabled=${!draft.isChanged} onClick=${() => setDiscarding(true)}>Discard draft</button>
        <a class="button" href="#impact">Impact</a>
        <a class="button primary" href="#publish"><span class="step">3</span>Review and publish</a>
      </footer>
    </section>
    <${Preview} state=${state} draft=${draft} vocabulary=${vocabulary.data} timezone=${timezone} onTask=${setTask}
      onTest=${() => setTab("tests")} />
    ${task && forms[task.name] && html`<${TaskForm} task=${task} vocabulary=${vocabulary.data} timezone=${timezone} text=${draft.text}
      onClose=${() => setTask(null)} onDone=${(text) => (draft.change({ text }), setTab("text"), setTask(null))} />`}
    ${isDiscarding && html`<${Dialog} title="Discard the draft?" onClose=${() => setDiscarding(false)}>
      <p>Your changes to the rules and the tests are dropped, and you start again from the live rules.</p>
      <footer>
        <button onClick=${() => setDiscarding(false)}>Keep it</button>
        <button class="danger" onClick=${() => (draft.discard(), setDiscarding(false))}>Discard</button>
      </footer>
    <//>`}`;
}

function Problems({ check, problems, onPick }) {
  if (check.error) return html`<${Failure} error=${check.error} retry=${check.retry} />`;
  return html`<ul class="problems" aria-label="Problems" aria-live="polite">
    ${!problems?.length && html`<li class="muted">${problems ? "No problems" : "Checking…"}</li>`}
    ${problems?.map((each) => html`<li><button class=${each.severity} onClick=${() => onPick(each)}>
      <b>${each.line ? `Line ${each.line}` : sentence(each.severity)}</b> ${each.cause}: ${each.fix}
    </button></li>`)}
  </ul>`;
}
