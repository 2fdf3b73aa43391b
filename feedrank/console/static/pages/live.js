// What is being served now.
import { html, useState } from "../vendor/libraries.js";
import { useCall, useJob } from "../api.js";
import { Answer, Card, counted, Item, ItemSearch, moment, Notice, number, Outcome, Table } from "../widgets.js";
import { Effects, NoSample } from "./impact.js";

const TONES = { loaded: "good", loading: "warn", refused: "bad", elsewhere: "" };

export function LivePage({ state }) {
  const { stamp, text } = state.live;
  const goals = useCall("goals", {}, { every: 3000, after: stamp });
  const effects = useJob("impact", { text }, stamp);
  return html`
    <header class="heading"><div><h1>Live</h1><p class="muted">What users are being served now. Your draft has no part in this page.</p></div></header>
    <div class="pair"><${Environment} state=${state} /><${Workers} state=${state} every=${2000} /></div>
    <div class="pair">
      <${Blocked} stamp=${stamp} />
      <${Card} title="Expired rules">
        <${Answer} of=${goals}>${({ expired }) => expired.length
          ? html`<${Table} numbersFrom=${3} headings=${["Rule", "Type", "Ended"]} rows=${expired.map((each) => [each.name, each.type, moment(each.ended)])} />
              <p class="muted">They no longer do anything, and can be removed.</p>`
          : html`<p class="muted">No rule has passed its last day.</p>`}
        <//>
      <//>
    </div>
    <${Card} title="Goals">
      <${Answer} of=${goals}>${(found) => found.goals.length
        ? found.goals.map((goal) => html`<${Goal} key=${goal.name} goal=${goal} />`)
        : html`<p class="muted">The live rules have no pace.</p>`}
      <//>
    <//>
    <${Card} title="How often each rule matches" note="From serving the sample again under the live rules.">
      <${Outcome} of=${effects}>${(found) => (found.total.requests ? html`<${Effects} rules=${found.rules} />` : html`<${NoSample} />`)}<//>
    <//>`;
}

function Environment({ state: { environment, release } }) {
  const { name, is_demo, redis, namespace, files } = environment;
  const facts = [
    ["Name", name],
    ["Data", is_demo && "The packaged sample, and two stand-in workers. Nothing here reaches real users."],
    ["Redis", redis],
    ["Namespace", namespace],
    ...Object.entries(files).map(([kind, path]) => [`File of ${kind}`, path]),
    ["Rules", release ? `Release ${release.number}, version ${release.version}` : "The default ones"],
    ["Published", release && `${moment(release.time)}, by ${release.author}`],
  ];
  return html`<${Card} title="Environment"><dl>${facts.map(([term, value]) => value && html`<dt>${term}</dt><dd>${value}</dd>`)}</dl><//>`;
}

export function Workers({ state: { environment, live }, every }) {
  const answer = useCall("workers", {}, { every, after: live.stamp });
  const row = ({ worker, version, state, file, problem }) => [
    worker,
    html`<code>${version}</code>`,
    html`<span class="tag ${TONES[state]}">${state === "elsewhere" ? `follows ${file ?? "the published rules"}` : state}</span> ${problem}`,
  ];
  const none = environment.redis ? "No worker is running." : "With no Redis, the console cannot see the workers. Those that follow the file load it by themselves.";
  return html`<${Card} title="Workers">
    <${Answer} of=${answer}>${({ workers, unused }) => workers.length
      ? html`<p role="status">Loaded by ${workers.filter((each) => each.state === "loaded").length} of ${counted(workers.length, "worker")}</p>
          <${Table} numbersFrom=${3} headings=${["Worker", "Version", "State"]} rows=${workers.map(row)} />`
      : html`<${Notice} tone=${environment.redis ? "warn" : "info"}>${none}${unused && ` Also, ${unused}.`}<//>`}
    <//>
  <//>`;
}

function Blocked({ stamp }) {
  const [id, setId] = useState(null);
  return html`<${Card} title="Is an item blocked?">
    <${ItemSearch} label="Find an item by title, creator or id" onPick=${(item) => setId(item.id)} />
    ${id !== null && html`<${Blocks} key=${id} id=${id} stamp=${stamp} />`}
  <//>`;
}

function Blocks({ id, stamp }) {
  const answer = useCall("blocked", { id }, { every: 5000, after: stamp });
  const verbs = { now: "Blocked now", "not now": "Blocked at other times", ended: "No longer blocked" };
  return html`<${Answer} of=${answer}>${({ item, in_catalogue, withdrawal, blocks }) => html`
    <div class="subject"><${Item} item=${item} /></div>
    ${!in_catalogue && html`<${Notice} tone="warn">The catalogue has no item with this id, so rules that read its fields go by what the ranker sends.<//>`}
    ${withdrawal && html`<${Notice} tone="bad">Blocked now, everywhere: it ${withdrawal}.<//>`}
    ${!withdrawal && !blocks.some((each) => each.state === "now") && html`<${Notice} tone="good">No rule blocks it now.<//>`}
    ${blocks.map(({ rule, state, where }) => html`<${Notice} tone=${state === "now" ? "bad" : "info"}>
      ${verbs[state]} by ${rule}, ${where.join(", ") || "everywhere"}.
    <//>`)}`}
  <//>`;
}

function Goal({ goal: { name, per, ends, requests, is_behind, group_count, total, groups } }) {
  const idle = requests ? "no candidate has matched" : "no request yet in this period";
  const [tone, status] = is_behind ? ["bad", "behind"] : group_count ? ["good", "on course"] : ["", idle];
  const row = (each, label) => [label, ...["owed", "allowed", "delivered", "forecast"].map((key) => number(each[key]))];
  const target = total.owed ?? total.allowed;
  return html`<section class="goal" aria-label=${name}>
    <h3>${name} <span class="tag ${tone}">${status}</span> <span class="muted">until ${moment(ends)}</span></h3>
    ${target > 0 && html`<progress aria-label="Delivered" value=${total.delivered} max=${target} />`}
    ${group_count > 0 && html`<${Table} headings=${[per ?? "", "Owed", "Allowed", "Delivered", "Forecast"]}
      rows=${[row(total, per ? `All ${counted(group_count, "group")}` : "Showings"), ...groups.map((each) => row(each, each.name))]} />`}
  </section>`;
}
