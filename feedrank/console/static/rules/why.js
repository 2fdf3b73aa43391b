// What became of one item, under the draft and under the live rules.
import { html, useState } from "../vendor/libraries.js";
import { call, useCall } from "../api.js";
import { Answer, Dialog, Failure, Item } from "../widgets.js";

export function Why({ scene, draft, onAsk, onTask, onTest, onClose }) {
  const answer = useCall("why", scene);
  return html`<${Dialog} title="Why?" onClose=${onClose}>
    <${Answer} of=${answer}>${({ item, live, draft: drafted }) => {
      const isSame = JSON.stringify(live) === JSON.stringify(drafted);
      const task = (name, text, answers) => html`<button onClick=${() => onTask({ name, answers })}>${text}</button>`;
      const [creator] = item.creators;
      return html`
        <div class="subject"><${Item} item=${item} /></div>
        <${Account} title=${isSame ? "Live, and in your draft" : "In your draft"} account=${drafted} onAsk=${onAsk} />
        ${!isSame && html`<${Account} title="Live" account=${live} onAsk=${onAsk} />`}
        <footer class="spread">
          ${task("takedown", "Take down", { items: [item] })}
          ${task("pin", "Pin", { items: [item] })}
          ${task("boost", "Boost", { field: "id", value: item.id })}
          ${creator && task("cap", "Cap its creator", { field: "creator", value: creator, per: "" })}
          ${drafted.is_candidate && html`<${SaveAsTest} scene=${scene} draft=${draft} onTest=${onTest} />`}
        </footer>`;
    }}<//>
  <//>`;
}

const Account = ({ title, account: { summary, reasons, rival }, onAsk }) => html`<section class="account" aria-label=${title}>
  <h3>${title}</h3>
  <p class="verdict">It ${summary}.</p>
  <ul>${reasons.map((reason) => html`<li>${reason}</li>`)}</ul>
  ${rival && html`<button class="rival" title="Ask about this item" onClick=${() => onAsk(rival.id)}><span class="muted">In its place</span><${Item} item=${rival} /></button>`}
</section>`;

export function SaveAsTest({ scene, draft, onTest }) {
  const [state, setState] = useState({});

  async function save() {
    setState({ isBusy: true });
    try {
      const { tests, name } = await call("capture", { ...scene, tests: draft.tests });
      draft.change({ tests });
      onTest();
      setState({ name });
    } catch (error) {
      setState({ error });
    }
  }

  if (state.name) return html`<span class="tag good save" role="status" title=${state.name}>Added to the tests</span>`;
  return html`
    <button class="save" disabled=${state.isBusy} title="Every later publish must keep what the draft does here" onClick=${save}>Save as a test</button>
    ${state.error && html`<${Failure} error=${state.error} />`}`;
}
