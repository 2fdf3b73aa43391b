// The draft over the whole sample.
import { html } from "../vendor/libraries.js";
import { useJob } from "../api.js";
import { Card, counted, Empty, Notice, number, Outcome, percent, Table } from "../widgets.js";

const MEASURES = [
  ["relevance", "Relevance", "How much of the ranker's score the feeds keep", (value) => percent(value, 1)],
  ["distance", "Diversity", "The mean distance between a feed's items", (value) => value.toFixed(3)],
  ["creators", "Creators in a feed", "On average", (value) => value.toFixed(2)],
  ["topics", "Topics in a feed", "On average", (value) => value.toFixed(2)],
];

export const NoSample = () =>
  html`<${Empty} title="No requests to try the rules on">Workers keep a sample as they serve. To use a recording, start the console with <code>--requests FILE</code>.<//>`;

export function ImpactPage({ state, draft }) {
  const job = useJob("impact", { text: draft.text }, state.live.stamp);
  return html`
    <header class="heading">
      <div><h1>Impact</h1><p class="muted">Your draft beside the live rules, on every request of the sample.</p></div>
      <a class="button primary" href="#publish">Review and publish</a>
    </header>
    ${!draft.isChanged && html`<${Notice}><span>Your draft has no changes yet, so both sides are the live rules.</span><a href="#rules">Change the rules</a><//>`}
    <${Outcome} of=${job}>${(found) => !found.total.requests ? html`<${NoSample} />` : html`
      <${Card} title="Feeds"><${Feeds} of=${found} /><//>
      <${Card} title="Relevance and diversity">
        <${Table} headings=${["", "Live", "Draft", "Change"]} rows=${MEASURES.flatMap((measure) => measured(measure, found))} />
      <//>
      <div class="pair">
        <${Creators} title="Creators who win" rows=${found.winners} none="No creator gains a position." />
        <${Creators} title="Creators who lose" rows=${found.losers} none="No creator loses a position." />
      </div>
      <${Card} title="What each rule of the draft does"><${Effects} rules=${found.rules} /><//>`}
    <//>`;
}

function measured([key, name, meaning, shown], { live, draft }) {
  if (live[key] === null && draft[key] === null) return [];
  const sides = [live[key], draft[key]].map((value) => (value === null ? "–" : shown(value)));
  const change = draft[key] - live[key];
  const text = sides.includes("–") ? "–" : change ? `${change > 0 ? "+" : "−"}${shown(Math.abs(change)).replace("%", " points")}` : "none";
  return [[html`<b>${name}</b> <span class="muted">${meaning}</span>`, ...sides, text]];
}

export function Feeds({ of: { total, groups } }) {
  const kinds = ["changed", "shortened", "emptied"];
  return html`
    <div class="figures">
      ${kinds.map((kind) => html`<p class=${kind !== "changed" && total[kind] ? "harm" : ""}>
        <b>${number(total[kind])}</b> ${kind} <span class="muted">of ${counted(total.requests, "feed")}</span>
      </p>`)}
    </div>
    ${groups.length > 0 && html`<${Table} headings=${["Requests with", "Feeds", "Changed", "Shortened", "Emptied"]}
      rows=${groups.map((each) => [`${each.key} ${each.value}`, ...["requests", ...kinds].map((kind) => number(each[kind]))])} />`}`;
}

const Creators = ({ title, rows, none }) => html`<${Card} title=${title}>
  ${rows.length
    ? html`<${Table} headings=${["Creator", "Positions live", "In the draft", "Change"]}
        rows=${rows.map(({ creator, live, draft }) => [creator, number(live), number(draft), `${draft > live ? "+" : "−"}${number(Math.abs(draft - live))}`])} />`
    : html`<p class="muted">${none}</p>`}
<//>`;

export function Effects({ rules }) {
  if (!rules.length) return html`<p class="muted">There are no rules, only settings.</p>`;
  const share = (count, { applies }) => (applies ? html`${number(count)} <span class="muted share">${percent(count / applies)}</span>` : "–");
  const row = (each) => [
    html`<b>${each.name}</b>${each.applies > 0 && !each.matches && html` <span class="tag warn">matches nothing</span>`}`,
    each.type,
    number(each.applies),
    ...[each.matches, each.binds, each.unmet].map((count) => share(count, each)),
    each.cost === null ? "–" : percent(each.cost, 2),
  ];
  return html`
    <${Table} numbersFrom=${2} headings=${["Rule", "Type", "Applies", "Matches", "Changes the feed", "Unmet", "Cost"]} rows=${rules.map(row)} />
    <p class="muted">Counts are of requests. A rule matches where a candidate falls under it. Its cost is the relevance that feeds would gain without it.</p>`;
}
