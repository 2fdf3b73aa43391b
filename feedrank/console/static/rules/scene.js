// Chooses the request to preview, and what to change in it.
import { html, useState } from "../vendor/libraries.js";
import { counted, moment } from "../widgets.js";

export const AS_IT_CAME = { user: "", surface: "", context: {}, at: "", variant: "" };

function described({ id, user, surface, page, time, context, candidates }, timezone) {
  const values = Object.entries(context).slice(0, 3).map((pair) => pair.join(" ").slice(0, 30));
  const parts = [user === null ? `Request ${id}` : `User ${user}`, surface, page > 1 && `page ${page}`, ...values];
  return [...parts, time && moment(time, timezone), counted(candidates, "candidate")].filter(Boolean).join(" · ");
}

export function SceneControls({ requests, request, changes, variants, context, timezone, onRequest, onChange }) {
  const step = (by) => onRequest(requests.at((requests.indexOf(request) + by) % requests.length));
  const users = [...new Set(requests.map((each) => each.user).filter((user) => user !== null))];
  const [isOpen, setOpen] = useState(false);
  const isChanged = JSON.stringify(changes) !== JSON.stringify(AS_IT_CAME);

  // A user of the sample is shown on their own request.
  function chooseUser(user) {
    const own = user !== request.user && requests.find((each) => each.user === user);
    if (own) onRequest(own);
    onChange({ ...changes, user });
  }

  const field = (label, name, more) => html`<label>${label}
    <input value=${changes[name]} autocomplete="off" onInput=${(event) => onChange({ ...changes, [name]: event.target.value })} ...${more} />
  </label>`;
  const list = (id, values) => html`<datalist id=${id}>${values.map((each) => html`<option value=${each} />`)}</datalist>`;

  return html`
    <div class="scene">
      <select aria-label="Request" value=${request.key} onChange=${(event) => onRequest(requests.find((each) => each.key === event.target.value))}>
        ${requests.map((each) => html`<option value=${each.key}>${described(each, timezone)}</option>`)}
      </select>
      <button aria-label="Previous request" onClick=${() => step(-1)}>‹</button>
      <button aria-label="Next request" onClick=${() => step(1)}>›</button>
      <button aria-expanded=${isOpen || isChanged} onClick=${() => (setOpen(!(isOpen || isChanged)), onChange(AS_IT_CAME))}>
        ${isOpen || isChanged ? "Show it as it came" : "Change user, surface, context or time"}
      </button>
    </div>
    ${(isOpen || isChanged) && html`<div class="what-if">
      ${field("User", "user", { list: "users", placeholder: request.user ?? "nobody", onInput: (event) => chooseUser(event.target.value) })}
      ${field("Surface", "surface", { list: "surfaces", placeholder: request.surface ?? "none" })}
      ${field(`Time (${timezone})`, "at", { type: "datetime-local" })}
      ${variants.length > 0 && html`<label>Experiment
        <select value=${changes.variant} onChange=${(event) => onChange({ ...changes, variant: event.target.value })}>
          <option value="">As drawn</option>${variants.map((each) => html`<option>${each}</option>`)}
        </select>
      </label>`}
      <${Context} given=${request.context} changed=${changes.context} known=${context} onChange=${(context) => onChange({ ...changes, context })} />
      ${list("users", users)}${list("surfaces", context.surface ?? [])}
    </div>`}`;
}

function Context({ given, changed, known, onChange }) {
  const values = { ...given, ...changed };
  const unused = Object.keys(known).filter((key) => key !== "surface" && !Object.hasOwn(values, key));

  function add(event) {
    const key = event.target.value.trim();
    if (key) onChange({ [key]: values[key] ?? "", ...changed });
    event.target.value = "";
  }

  return html`
    ${Object.keys(values).sort().map((key, at) => html`<label key=${key}>${key}
      <input value=${values[key]} placeholder="not given" list="context-${at}" onInput=${(event) => onChange({ ...changed, [key]: event.target.value })} />
      <datalist id="context-${at}">${(Object.hasOwn(known, key) ? known[key] : []).map((each) => html`<option value=${each} />`)}</datalist>
    </label>`)}
    <label key="+">Add a context key<input list="context-keys" placeholder="like country, then Enter" onChange=${add} /></label>
    <datalist id="context-keys">${unused.map((each) => html`<option value=${each} />`)}</datalist>`;
}
