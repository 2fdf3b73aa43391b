// One request under the live rules and under the draft, side by side.
import { html, useEffect, useState } from "../vendor/libraries.js";
import { useCall, useJob } from "../api.js";
import { Answer, Compiling, counted, Empty, Item, ItemSearch, Loading, moment, Notice } from "../widgets.js";
import { AS_IT_CAME, SceneControls } from "./scene.js";
import { SaveAsTest, Why } from "./why.js";

const TYPING_MS = 80;
let remembered = { key: null, changes: AS_IT_CAME }; // while another page is open

export function Preview(props) {
  const [isEmpty, setEmpty] = useState(false);
  const requests = useCall("requests", {}, { every: isEmpty ? 3000 : 0, after: isEmpty });
  useEffect(() => setEmpty(requests.data?.length === 0), [requests.data]);
  return html`<section class="pane preview" aria-label="Preview">
    <h2><span class="step">2</span>Watch the feed change</h2>
    <p class="muted">A real request under both versions. Click an item to learn why it is there.</p>
    <${Answer} of=${requests}>${(found) => found.length
      ? html`<${Comparison} requests=${found} reload=${requests.retry} ...${props} />`
      : html`<${Empty} title="No requests to preview on yet">
          Workers keep a sample of the requests that they serve, and it appears here by itself. To use a recording, start the console with <code>--requests FILE</code>.
        <//>`}
    <//>
  </section>`;
}

function Comparison({ requests, reload, state, draft, vocabulary, timezone, onTask, onTest }) {
  const [[choice, setChoice], [asked, setAsked]] = [useState(remembered), useState(null)];
  remembered = choice;
  const request = requests.find((each) => each.key === choice.key) ?? requests.find((each) => !(each.page > 1)) ?? requests[0];
  const scene = { text: draft.text, request: request.key, ...choice.changes };
  const { data, error, compiling, isStale, retry } = useCall("preview", scene, { delay: TYPING_MS, after: state.live.stamp });
  const chooseRequest = ({ key }) => setChoice((old) => ({ key, changes: { ...old.changes, user: "" } }));

  const unchanged = draft.text === draft.base.text
    ? "No changes yet, so both feeds are the same."
    : html`<${NextChange} key=${JSON.stringify(scene)} scene=${scene} onFound=${(found) => (chooseRequest(found), reload())} />`;

  return html`
    <${SceneControls} requests=${requests} request=${request} changes=${choice.changes} variants=${data?.variants ?? []}
      context=${vocabulary?.context ?? {}} timezone=${timezone} onRequest=${chooseRequest}
      onChange=${(changes) => setChoice((old) => ({ ...old, changes }))} />
    <div class="status">
      ${error
        ? html`<${Notice} tone="warn">
            <span>No preview${data ? ", so this is the last one that worked" : ""}. ${error.message.split("\n")[0].replace(/^the draft:(\d+):\d+/, "Line $1")}</span>
            ${error.status !== 400 && html`<button onClick=${retry}>Try again</button>`}
          <//>`
        : compiling ? html`<${Compiling} methods=${compiling} />`
        : data ? html`<p role="status">${summary(data) ?? unchanged}</p>` : html`<${Loading} />`}
      ${!error && html`<${ItemSearch} label="Missing an item? Find it" request=${request.key} onPick=${(item) => setAsked(item.id)} />`}
    </div>
    ${data?.resting.length > 0 && html`<p class="muted">Not in force at ${moment(data.time, timezone)}: ${data.resting.join(", ")}. Change the time to see the effect.</p>`}
    ${data && html`<div class="slates ${error || compiling ? "outdated" : ""}" aria-busy=${isStale}>
      <${Slate} title="Live" side=${data.live} onAsk=${setAsked} />
      <${Slate} title="Draft" side=${data.draft} onAsk=${setAsked} isDraft>
        <${SaveAsTest} key=${JSON.stringify(scene)} scene=${scene} draft=${draft} onTest=${onTest} />
      <//>
      <${UserHistory} history=${data.history} hasUser=${Boolean(scene.user || request.user !== null)} />
    </div>`}
    ${asked !== null && html`<${Why} key=${asked} scene=${{ ...scene, item: asked }} draft=${draft} onAsk=${setAsked} onTest=${onTest}
      onClose=${() => setAsked(null)} onTask=${(task) => (setAsked(null), onTask(task))} />`}`;
}

function summary({ live, draft }) {
  const absent = (side) => side.items.filter((each) => each.other_position === null).length;
  const moved = draft.items.filter((each) => ![null, each.position].includes(each.other_position)).length;
  if (moved || absent(live) || absent(draft)) return `${absent(draft)} came, ${absent(live)} left, ${moved} moved`;
}

function NextChange({ scene, onFound }) {
  const [isAsked, setAsked] = useState(false);
  const { result, error, step } = useJob("next-change", isAsked ? scene : null);
  useEffect(() => void (result?.key && onFound(result)), [result]);
  if (error) return error.message;
  if (result?.key === null) return "Your draft changes none of these feeds.";
  if (isAsked) return `Looking… ${step?.total ? `${step.done} of ${step.total}` : ""}`;
  return html`This feed stays the same. <button onClick=${() => setAsked(true)}>Find one that changes</button>`;
}

function Movement({ item: { position, other_position: other }, isDraft }) {
  if (other === null) return html`<span class="tag ${isDraft ? "good" : "bad"}">${isDraft ? "came" : "left"}</span>`;
  if (!isDraft || other === position) return null;
  return html`<span class="tag moved" title="Live, it is at ${other}">${other > position ? "up" : "down"} ${Math.abs(other - position)}</span>`;
}

const Slate = ({ title, side, isDraft, onAsk, children }) => html`<section class="slate" aria-label=${title}>
  <header><h3>${title}</h3>${side.experiments.map((name) => html`<span class="tag">${name}</span>`)}${children}</header>
  ${side.unmet.map(({ rule, reason }) => html`<${Notice} tone="warn">Not met: ${rule} (${reason})<//>`)}
  ${!side.items.length && html`<${Empty} title="This feed is empty">Search for an item to learn what keeps it out.<//>`}
  <ol>
    ${side.items.map((item) => html`<li key=${item.id} data-id=${item.id} class=${item.other_position === null ? (isDraft ? "came" : "left") : ""}>
      <button onClick=${() => onAsk(item.id)}>
        <span class="position">${item.position}</span>
        <${Item} item=${item} />
        <span class="marks"><${Movement} item=${item} isDraft=${isDraft} />${item.rule && html`<span class="tag" title="Placed by ${item.rule}">${item.rule}</span>`}</span>
      </button>
    </li>`)}
  </ol>
</section>`;

function UserHistory({ history, hasUser }) {
  if (!history) return html`<p class="history muted">${hasUser ? "Nothing is known of this user." : "This request names no user, so it is shown with no history."}</p>`;
  const choices = [["Follows", history.follows], ["Muted creators", history.mutes], ["Muted topics", history.muted_topics]];
  return html`<details class="history">
    <summary>This user has seen ${counted(history.seen_count, "item")} and follows ${counted(history.follows.length, "creator")}</summary>
    ${choices.map(([name, ids]) => ids.length > 0 && html`<p><b>${name}:</b> ${ids.join(", ")}</p>`)}
    <ul class="chosen">${history.seen.map((item) => html`<li><${Item} item=${item} /></li>`)}</ul>
  </details>`;
}
