// The frame: navigation, the environment, and news of other people's releases.
import { html, render, useEffect, useState } from "./vendor/libraries.js";
import { useCall } from "./api.js";
import { useDraft } from "./draft.js";
import { ExperimentsPage } from "./pages/experiments.js";
import { HistoryPage } from "./pages/history.js";
import { ImpactPage } from "./pages/impact.js";
import { LivePage } from "./pages/live.js";
import { NewerRelease } from "./pages/newer.js";
import { PublishPage } from "./pages/publish.js";
import { RulesPage } from "./rules/page.js";
import { Empty, Failure, Loading, Notice } from "./widgets.js";

// By the first part of the address after #. A page gets `state`, `draft`, `refresh` and the other parts as `path`.
const PAGES = {
  rules: ["Rules", RulesPage],
  impact: ["Impact", ImpactPage],
  publish: ["Publish", PublishPage],
  history: ["History", HistoryPage],
  experiments: ["Experiments", ExperimentsPage],
  live: ["Live", LivePage],
};

function useAddress() {
  const [hash, setHash] = useState(location.hash);
  useEffect(() => addEventListener("hashchange", () => setHash(location.hash)), []);
  const [name, ...path] = hash.slice(1).split("/");
  return [Object.hasOwn(PAGES, name) ? name : "rules", path];
}

function Console({ state, error, refresh }) {
  const [[name, path], draft] = [useAddress(), useDraft(state)];
  const [title, Page] = PAGES[name];
  const { environment, release } = state;
  useEffect(() => void (document.title = `${title} · ${environment.name} · feedrank`), [title]);
  return html`
    <header class="bar">
      <span class="brand">feedrank</span>
      <nav aria-label="Pages">
        ${Object.entries(PAGES).map(([key, [text]]) => html`<a href="#${key}" aria-current=${key === name ? "page" : null}>${text}</a>`)}
      </nav>
      <span class="facts">
        ${draft.isChanged && html`<span class="tag warn">Unpublished draft</span>`}
        ${state.is_read_only && html`<span class="tag">Read-only</span>`}
        <span class="muted">${release ? `Release ${release.number} is live` : "The default rules are live"}</span>
        ${state.is_signed_in && html`<bdi class="muted">${state.author}</bdi>`}
        <a class="tag place" href="#live" title="The environment">${environment.name}</a>
      </span>
    </header>
    <div class="banners">
      ${error && html`<${Failure} error=${error} />`}
      ${draft.isUnsaved && html`<${Notice} tone="bad">This browser has no room to keep the draft. Do not reload the page.<//>`}
      ${draft.isBehind && html`<${NewerRelease} state=${state} draft=${draft} />`}
    </div>
    <main class=${name}><${Page} key=${path.join()} state=${state} draft=${draft} refresh=${refresh} path=${path} /></main>`;
}

function App() {
  const { data, error, retry } = useCall("state", {}, { every: 2000 });
  if (data) return html`<${Console} state=${data} error=${error} refresh=${retry} />`;
  if (!error) return html`<main><${Loading} /></main>`;
  const title = error.status === 401 ? "This console is locked" : "The console cannot start";
  return html`<main><${Empty} title=${title}>${error.message}<//></main>`;
}

render(html`<${App} />`, document.getElementById("app"));
