// Reviews the draft, or at #publish/rollback/N and #publish/revert/N a change from the history.
import { html, useState } from "../vendor/libraries.js";
import { call, useJob } from "../api.js";
import { Card, Changes, counted, Empty, Failure, Notice, Outcome, sentence } from "../widgets.js";
import { Feeds } from "./impact.js";
import { Workers } from "./live.js";

const AUTHOR = "feedrank-author";

export function PublishPage({ state, draft, refresh, path: [kind = "draft", typed] }) {
  const [published, setPublished] = useState(null);
  const [[message, setMessage], [error, setError]] = [useState(kind === "revert" ? `Undo release ${typed}` : ""), useState(null)];
  const { stamp } = state.live;
  const isDraft = kind === "draft";
  const isReady = !published && !(isDraft && (draft.isBehind || !draft.isChanged));
  const change = isDraft ? { kind, stamp, text: draft.text, tests: draft.tests } : { kind, stamp, number: Number(typed) };
  const job = useJob("review", isReady ? change : null);
  const title = { rollback: `Roll back to release ${typed}`, revert: `Undo release ${typed}` }[kind] ?? "Publish";
  const purpose = {
    rollback: "Those rules come back whole, so every later change is dropped.",
    revert: "Only that release's change is taken back. Later ones stay.",
  }[kind] ?? "Check what changes, say why, and make it live.";

  async function publish(consent) {
    try {
      setPublished(await call("publish", { job: job.job, message, ...consent }));
    } catch (failure) {
      setError(failure);
      if (failure.status === 409) job.retry();
    }
    refresh();
  }

  const removeTest = (index) =>
    call("remove-test", { tests: draft.tests, index }).then(({ tests }) => (setError(null), draft.change({ tests })), setError);

  function content() {
    if (published) return html`<${Published} release=${published} state=${state} />`;
    if (isDraft && draft.isBehind) return html`<${Empty} title="Bring in the newer release first">Publishing this draft would undo it. Use the button above.<//>`;
    if (!isReady) return html`<${Empty} title="Nothing to publish">Your draft is the same as the live rules. <a href="#rules">Change the rules</a><//>`;
    return html`<${Outcome} of=${job}>${(review) => html`<div class="review">
      <div><${Findings} review=${review} onRemove=${isDraft && removeTest} /></div>
      <${Consent} key=${job.job} review=${review} state=${state} message=${message} onMessage=${setMessage} onPublish=${publish}>
        ${!isDraft && !draft.isChanged && html`<a href="#rules" onClick=${() => draft.change(review.draft)}>Edit this as a draft</a>`}
        ${isDraft && html`<a href="#rules/tests">Open the tests</a>`}
      <//>
    </div>`}<//>`;
  }

  return html`
    <header class="heading"><div><h1>${title}</h1><p class="muted">${purpose}</p></div></header>
    ${error && !published && html`<${Failure} error=${error} />`}
    ${content()}`;
}

function Findings({ review, onRemove }) {
  const { tests, warnings, lifted, visible_again, more_visible, dropped, total } = review;
  const failed = tests.filter((each) => each.complaints.length);
  const notes = [
    dropped.length > 0 && `These rules replace the default ones whole, which removes: ${dropped.join(", ")}.`,
    lifted.length > 0 && `Exclusions removed or changed: ${lifted.join(", ")}.`,
    visible_again.length > 0 && `Visible again: ${visible_again.join(", ")}${more_visible ? ` and ${more_visible} more` : ""}.`,
    ...warnings.map((each) => `Line ${each.line}: ${each.cause}: ${each.fix}`),
  ].filter(Boolean);
  return html`
    <${Card} title="What changes"><${Changes} of=${review} /><//>
    <${Card} title="Tests">
      <p class=${tests.length ? "" : "muted"}>${tests.length ? `${counted(tests.length, "test")}: ${failed.length ? `${failed.length} failed` : "all passed"}` : review.draft.tests ? "A rollback brings back its own tests, and does not run them." : "These rules have no tests."}</p>
      ${failed.map((test) => html`<${Notice} tone="bad">
        <span><b>${test.name}</b>${test.complaints.map((each) => `\n${each.replace(/^tests:(\d+)(:\d+)?/, "Line $1")}`)}</span>
        ${onRemove && !test.is_unread && html`<button onClick=${() => onRemove(tests.indexOf(test))}>Remove this test</button>`}
      <//>`)}
    <//>
    <${Card} title="Checks">
      ${total.requests ? html`<${Feeds} of=${review} />` : html`<${Notice} tone="warn">There are no requests to try the rules on, so their effect on feeds is not known.<//>`}
      ${notes.length ? notes.map((note) => html`<${Notice} tone="warn">${note}<//>`) : html`<p class="muted">No warnings, and no exclusion is lifted.</p>`}
    <//>`;
}

function Consent({ review: { questions, obstacle }, state, message, onMessage, onPublish, children }) {
  const [author, setAuthor] = useState(localStorage.getItem(AUTHOR) ?? state.author);
  const [[isMeant, setMeant], [isBusy, setBusy]] = [useState(false), useState(false)];

  async function submit(event) {
    event.preventDefault();
    localStorage.setItem(AUTHOR, author);
    setBusy(true);
    await onPublish({ author, is_meant: isMeant });
    setBusy(false);
  }

  if (state.is_read_only) return html`<${Card} title="Make it live"><${Notice}>This console is read-only. Ask someone who may publish.<//><//>`;
  if (obstacle) return html`<${Card} title="Make it live"><${Notice} tone="bad">${obstacle}<//>${children}<//>`;
  return html`<${Card} title="Make it live">
    <form onSubmit=${submit}>
      <label>Message<input value=${message} placeholder="Why, for the history" onInput=${(event) => onMessage(event.target.value)} /></label>
      ${!state.is_signed_in && html`<label>Your name<input required value=${author} onInput=${(event) => setAuthor(event.target.value)} /></label>`}
      ${questions.length > 0 && html`<div class="notice warn careful">
        <b>Careful</b>
        <ul>${questions.map((each) => html`<li>${sentence(each)}.</li>`)}</ul>
        <label class="tick"><input type="checkbox" checked=${isMeant} onChange=${(event) => setMeant(event.target.checked)} />Yes, I mean this</label>
      </div>`}
      <button class="primary" disabled=${isBusy || (questions.length > 0 && !isMeant)}>
        ${state.environment.files.rules ? "Publish: save the file" : `Publish to ${state.environment.name}`}
      </button>
    </form>
  <//>`;
}

const Published = ({ release, state }) => html`
  <${Notice} tone="good"><span>Release ${release.number} is published, as version ${release.version}.</span><a href="#history">See the history</a><//>
  <${Workers} state=${state} every=${400} />`;
