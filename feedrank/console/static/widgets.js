// Parts that several pages use. Preact puts every value into the page as text.
import { html, useId, useLayoutEffect, useRef, useState } from "./vendor/libraries.js";
import { useCall } from "./api.js";

export const number = (value) => (value === null ? "–" : Math.round(value).toLocaleString("en"));
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const percent = (share, digits = 0) => `${(100 * share).toFixed(digits)}%`;
export const sentence = (text) => text[0].toUpperCase() + text.slice(1);

export function moment(seconds, timeZone = undefined) {
  const parts = { day: "numeric", month: "short", year: "numeric", hour: "2-digit", minute: "2-digit" };
  return new Date(seconds * 1000).toLocaleString("en-GB", { ...parts, timeZone, timeZoneName: "short" });
}

export const Notice = ({ tone = "info", children }) =>
  html`<div class="notice ${tone}" role=${tone === "bad" ? "alert" : "status"}>${children}</div>`;

export const Empty = ({ title, children }) => html`<div class="empty"><h3>${title}</h3><p>${children}</p></div>`;

export const Loading = ({ children = "Loading…" }) => html`<p class="loading" role="status">${children}</p>`;

export const Failure = ({ error, retry }) =>
  html`<${Notice} tone="bad"><span>${error.message}</span>${retry && html`<button onClick=${retry}>Try again</button>`}<//>`;

export const Compiling = ({ methods }) =>
  html`<${Loading}>Preparing the diversity method ${methods.join(", ")}. Its first use on a machine takes about a minute.<//>`;

// `children` is a function of the answer.
export function Answer({ of, children }) {
  if (of.error) return html`<${Failure} error=${of.error} retry=${of.retry} />`;
  if (of.compiling) return html`<${Compiling} methods=${of.compiling} />`;
  return of.data ? children(of.data) : html`<${Loading} />`;
}

export function Outcome({ of, children }) {
  if (of.error) return html`<${Failure} error=${of.error} retry=${of.retry} />`;
  if (of.result) return children(of.result);
  if (of.isCancelled) return html`<${Notice}><span>Cancelled.</span><button onClick=${of.retry}>Start again</button><//>`;
  const { what = "starting", done = 0, total, compiling } = of.step ?? {};
  const count = what === "starting" ? "Starting…" : `${number(done)}${total ? ` of ${number(total)}` : ""} ${what}`;
  return html`<div class="card working">
    ${compiling ? html`<${Compiling} methods=${compiling} />` : html`<span>${count}</span>`}
    ${total ? html`<progress aria-label="Progress" value=${done} max=${total} />` : html`<progress key="busy" aria-label="Progress" />`}
    <button onClick=${of.cancel}>Cancel</button>
  </div>`;
}

export const Card = ({ title, note, children }) =>
  html`<section class="card" aria-label=${title}><h2>${title}</h2>${note && html`<p class="muted">${note}</p>`}${children}</section>`;

// `rows` are lists of cells. Columns from `numbersFrom` on are set to the right.
export function Table({ headings, rows, numbersFrom = 1 }) {
  const align = (at) => (at >= numbersFrom ? "figure" : "");
  return html`<table>
    <thead><tr>${headings.map((text, at) => html`<th scope="col" class=${align(at)}>${text}</th>`)}</tr></thead>
    <tbody>${rows.map((cells) => html`<tr>${cells.map((cell, at) => html`<td class=${align(at)}>${cell}</td>`)}</tr>`)}</tbody>
  </table>`;
}

export function Dialog({ title, onClose, children }) {
  const [element, id] = [useRef(), useId()];
  useLayoutEffect(() => {
    const dialog = element.current;
    dialog.showModal();
    dialog.querySelector("input, select")?.focus();
    return () => dialog.close(); // which gives the focus back
  }, []);
  return html`<dialog ref=${element} aria-labelledby=${id} onCancel=${onClose}>
    <header><h2 id=${id}>${title}</h2><button class="quiet" aria-label="Close" onClick=${onClose}>✕</button></header>
    ${children}
  </dialog>`;
}

export function Diff({ lines }) {
  const kinds = { "+": "added", "-": "removed", "@": "gap" };
  const shown = (line) => (line[0] === "@" ? `line ${line.match(/\+(\d+)/)[1]}` : html`<span class="sign">${line[0]}</span>${line.slice(1)}`);
  return html`<pre class="diff">${lines.map((line) => html`<div class=${kinds[line[0]]}>${shown(line)}</div>`)}</pre>`;
}

export function Changes({ of: { diff, tests_diff, changed_lists = [] } }) {
  const isLong = tests_diff.length > 12;
  return html`
    ${diff.length ? html`<${Diff} lines=${diff} />` : html`<p class="muted">The rules' text is the same.</p>`}
    ${changed_lists.map((name) => html`<p>The list <b>${name}</b> has other values.</p>`)}
    ${tests_diff.length > 0 && html`<details open=${!isLong}><summary>Changes to the tests</summary><${Diff} lines=${tests_diff} /></details>`}`;
}

export const Item = ({ item }) => html`<span class="item">
  ${item.image && html`<img key=${item.image} src=${item.image} alt="" loading="lazy" onError=${(event) => (event.target.hidden = true)} />`}
  <span class="words">
    <bdi class="title" title=${item.title}>${item.title || item.id}</bdi>
    <span class="byline">${[item.title && item.id, item.creators.length && `by ${item.creators.join(", ")}`].filter(Boolean).join(" · ")}</span>
  </span>
</span>`;

// Finds items by id, title or creator. What was typed can also be taken as an id that the catalogue lacks.
export function ItemSearch({ label, onPick, request = "" }) {
  const [[typed, setTyped], [active, setActive], id] = [useState(""), useState(0), useId()];
  const text = typed.trim();
  const found = useCall("search", text ? { typed: text, request } : null, { delay: 100 });
  const isOpen = Boolean(text && (found.data || found.error));
  const items = found.error ? [] : (found.data?.items ?? []);
  const options = items.some((each) => each.id === text) ? items : [...items, { id: text, creators: [], isTyped: true }];
  const [isEntered, setEntered] = useState(false);
  const pick = (item) => (setTyped(""), setActive(0), setEntered(false), onPick(item));
  // Enter may come before the answer, and must not pick from the last one.
  useLayoutEffect(() => void (isEntered && !found.isStale && pick(options[active] ?? options[0])));

  function onKeyDown(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!text || !(step || event.key === "Enter" || event.key === "Escape")) return;
    event.preventDefault();
    if (step) setActive((active + step + options.length) % options.length);
    else if (event.key === "Enter") setEntered(true);
    else setTyped("");
  }

  return html`<div class="search">
    <input type="text" role="combobox" aria-label=${label} placeholder=${label} autocomplete="off" value=${typed}
      aria-expanded=${isOpen} aria-controls=${id} aria-activedescendant=${isOpen ? `${id}-${active}` : null}
      onInput=${(event) => (setTyped(event.target.value), setActive(0))} onKeyDown=${onKeyDown} />
    ${isOpen && html`<ul id=${id} role="listbox" aria-label="Items found">
      ${options.map((item, at) => html`<li id="${id}-${at}" role="option" aria-selected=${at === active} onClick=${() => pick(item)}>
        ${item.isTyped ? html`<span class="muted">Use “${text}” as typed</span>` : html`<${Item} item=${item} />`}
      </li>`)}
      ${found.error && html`<li class="muted">${found.error.message}</li>`}
      ${found.data?.is_whole === false && html`<li class="muted">Titles are searched in only part of this large catalogue. Any id works.</li>`}
    </ul>`}
  </div>`;
}
