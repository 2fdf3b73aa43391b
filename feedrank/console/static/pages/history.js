import { html } from "../vendor/libraries.js";
import { useCall } from "../api.js";
import { Answer, Changes, Empty, moment } from "../widgets.js";

export function HistoryPage({ state }) {
  const history = useCall("history", {}, { after: state.live.stamp });
  const extent = state.environment.files.rules ? "The versions of the file since the console started." : "The last 50 releases.";
  return html`
    <header class="heading"><div><h1>History</h1><p class="muted">${extent} Going back is reviewed like any other change.</p></div></header>
    <${Answer} of=${history}>${(releases) => releases.length
      ? releases.map((release, at) => html`<${Release} key=${release.number} release=${release} at=${at} mayChange=${!state.is_read_only} />`)
      : html`<${Empty} title="Nothing has been published yet">Workers serve the default rules. <a href="#rules">Change the rules</a><//>`}
    <//>`;
}

function Release({ release, at, mayChange }) {
  const { number, note, author, time, version, restores, diff } = release;
  return html`<section class="card release" aria-label="Release ${number}">
    <header>
      <div>
        <h2>Release ${number}${note && html`: <bdi>${note}</bdi>`} ${at === 0 && html`<span class="tag good">live</span>`}</h2>
        <p class="muted"><bdi>${author}</bdi> · ${moment(time)} · version ${version}${restores && ` · back to release ${restores}`}</p>
      </div>
      ${mayChange && diff && number > 1 && html`<a class="button" href="#publish/revert/${number}">Undo this change</a>`}
      ${mayChange && at > 0 && html`<a class="button" href="#publish/rollback/${number}">Roll back to this</a>`}
    </header>
    ${diff && html`<details open=${at < 5 && diff.length < 30}><summary>What it changed</summary><${Changes} of=${release} /></details>`}
  </section>`;
}
