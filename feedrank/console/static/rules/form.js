// The server says what each form asks, and writes the YAML.
import { html, useId, useState } from "../vendor/libraries.js";
import { call } from "../api.js";
import { Dialog, Failure, Item, ItemSearch } from "../widgets.js";

const OPTIONAL = ["when_key", "when_value", "from", "until", "name"];

// `task` has the form's `name`, and perhaps `answers` to start from.
export function TaskForm({ task, vocabulary, timezone, text, onDone, onClose }) {
  const form = vocabulary.forms[task.name];
  const defaults = form.questions.map((each) => [each.name, each.kind === "items" ? [] : (each.default ?? "")]);
  const [answers, setAnswers] = useState({ ...Object.fromEntries(defaults), ...task.answers });
  const [error, setError] = useState(null);

  function submit(event) {
    event.preventDefault();
    const typed = answers.items ? { ...answers, items: answers.items.map((item) => item.id) } : answers;
    call("form", { text, task: task.name, answers: typed }).then((written) => onDone(written.text), setError);
  }

  const fields = (isOptional) => html`<div class="questions">
    ${form.questions.filter((each) => OPTIONAL.includes(each.name) === isOptional).map((question) => html`
      <${Question} question=${question} value=${answers[question.name]} timezone=${timezone}
        suggestions=${suggestionsFor(question, answers, vocabulary)}
        onChange=${(value) => setAnswers((old) => ({ ...old, [question.name]: value }))} />`)}
  </div>`;

  return html`<${Dialog} title=${form.title} onClose=${onClose}>
    <form onSubmit=${submit}>
      <p class="muted">${form.purpose}</p>
      ${fields(false)}
      <details><summary>${"from" in answers ? "Limit it to some requests or days, or name it" : "Name it"}</summary>${fields(true)}</details>
      ${error && html`<${Failure} error=${error} />`}
      <footer><button type="button" onClick=${onClose}>Cancel</button><button class="primary">Add to draft</button></footer>
    </form>
  <//>`;
}

function suggestionsFor({ kind, of }, answers, { fields, context }) {
  if (kind === "field") return Object.keys(fields);
  if (kind === "key") return Object.keys(context);
  const data = of === "when_key" ? context : fields;
  return kind === "value" && Object.hasOwn(data, answers[of]) ? data[answers[of]] : [];
}

function Question({ question: { kind, label, hint, required, choices }, value, suggestions, timezone, onChange }) {
  const id = useId();
  if (kind === "items") return html`<${Items} items=${value} onChange=${onChange} />`;
  const shared = { id, value, required, "aria-describedby": `${id}-hint`, onInput: (event) => onChange(event.target.value) };
  const isPicked = kind === "field" && suggestions.length > 0;
  const fields = [...new Set([...suggestions, value])].filter(Boolean);
  return html`<div class="question">
    <label for=${id}>${label}</label>
    ${isPicked
      ? html`<select ...${shared}>${!required && html`<option value="" />`}${fields.map((each) => html`<option>${each}</option>`)}</select>`
      : kind === "choice"
      ? html`<select ...${shared}><option value="">As it is</option>${choices.map((each) => html`<option>${each}</option>`)}</select>`
      : html`<input ...${shared} type=${kind === "date" ? "date" : "text"} autocomplete="off" list=${suggestions.length ? `${id}-list` : null} />`}
    <datalist id="${id}-list">${suggestions.map((each) => html`<option value=${each} />`)}</datalist>
    <small id="${id}-hint">${kind === "date" ? `In ${timezone}` : kind === "key" ? `Requests have ${suggestions.slice(0, 8).join(", ")}` : hint}</small>
  </div>`;
}

function Items({ items, onChange }) {
  const others = (item) => items.filter((each) => each.id !== item.id);
  // Several ids may be pasted at once.
  const named = (item) => (item.isTyped ? [...new Set(item.id.match(/[^\s,;]+/g))].map((id) => ({ id, creators: [] })) : [item]);
  const add = (added) => onChange([...items.filter((each) => !added.some(({ id }) => id === each.id)), ...added]);
  return html`<div class="question wide">
    <${ItemSearch} label="Find an item by title or creator, or paste ids" onPick=${(item) => add(named(item))} />
    <ul class="chosen" aria-label="Chosen items">
      ${items.map((item) => html`<li>
        <${Item} item=${item} />
        <button type="button" class="quiet" aria-label="Remove ${item.id}" onClick=${() => onChange(others(item))}>✕</button>
      </li>`)}
    </ul>
  </div>`;
}
