// Each live experiment's variants against its control.
import { html, useState } from "../vendor/libraries.js";
import { useCall, useJob } from "../api.js";
import { Answer, Card, Empty, Outcome, sentence, Table } from "../widgets.js";

export function ExperimentsPage({ state }) {
  const choices = useCall("experiment-choices", {}, { after: state.live.stamp });
  return html`
    <header class="heading">
      <div><h1>Experiments</h1><p class="muted">What users did under each variant. It is safe to look every day.</p></div>
    </header>
    <${Answer} of=${choices}>${({ has_any, deciders }) => has_any
      ? html`<${Report} deciders=${deciders} stamp=${state.live.stamp} />`
      : html`<${Empty} title="The live rules have no experiment">Press Experiment beside <a href="#rules">the rules</a>, and publish.<//>`}
    <//>`;
}

function Report({ deciders, stamp }) {
  const [[by, setBy], [start, setStart]] = [useState("click"), useState("")];
  const job = useJob("experiments", { by, start }, stamp);
  return html`
    <div class="card choices">
      <label>Decide by <select value=${by} onChange=${(event) => setBy(event.target.value)}>
        ${Object.entries(deciders).map(([name, text]) => html`<option value=${name}>${text}</option>`)}
      </select></label>
      <label>Count from <input type="date" value=${start} onChange=${(event) => setStart(event.target.value)} /></label>
    </div>
    <${Outcome} of=${job}>${({ lack, verdicts, tables, notes }) => lack
      ? html`<${Empty} title="Nothing to compare yet">${sentence(lack)}.<//>`
      : html`
        <${Card} title="Verdicts">${verdicts.flat().map((line) => html`<p>${line}</p>`)}<//>
        ${tables.map(({ title, note, columns, rows }) => html`<${Card} title=${title} note=${note}><${Table} headings=${columns} rows=${rows} /><//>`)}
        <p class="muted">${notes.join(" ")}</p>`}
    <//>`;
}
