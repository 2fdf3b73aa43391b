// Calls to the server, as hooks that say whether they are loading, have failed or wait for a compiler.
import { useEffect, useState } from "./vendor/libraries.js";

const TOKEN = `feedrank-token:${location.pathname}`;
const POLL_MS = 250;

// Kept out of the address bar, where it would be copied along with a link.
const given = new URLSearchParams(location.search).get("token");
if (given) {
  localStorage.setItem(TOKEN, given);
  history.replaceState(null, "", location.pathname + location.hash);
}

export async function call(name, body = {}) {
  const token = localStorage.getItem(TOKEN);
  const headers = { "Content-Type": "application/json", ...(token && { "X-Console-Token": token }) };
  const response = await fetch(`api/${name}`, { method: "POST", headers, body: JSON.stringify(body) }).catch(() => {
    throw new Error("The console's server does not answer. Your draft is safe in this browser.");
  });
  if (response.ok) return response.json();
  const isOurs = response.headers.get("Content-Type")?.startsWith("application/json");
  const text = isOurs ? (await response.json()).error : `The server answered ${response.status} ${response.statusText}.`;
  throw Object.assign(new Error(text), { status: response.status });
}

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

// Asks again whenever `body` or `after` changes, and keeps the last answer meanwhile. A null body asks nothing.
export function useCall(name, body = {}, { delay = 0, every = 0, after = null } = {}) {
  const [state, setState] = useState({});
  const [attempt, setAttempt] = useState(0);
  const key = JSON.stringify([body, after, attempt]);
  useEffect(() => {
    if (body === null) return;
    let isWanted = true;
    const show = (news) => isWanted && setState((old) => ({ data: old.data, key, ...news }));
    (async () => {
      for (let wait = delay; wait !== null; ) {
        await pause(wait);
        if (!isWanted) return;
        const answer = await call(name, body).then((data) => (data.compiling ? data : { data }), (error) => ({ error }));
        show(answer);
        wait = answer.compiling ? POLL_MS : every || null;
      }
    })();
    return () => (isWanted = false);
  }, [key]);
  return { ...state, isStale: state.key !== key, retry: () => setAttempt((count) => count + 1) };
}

// For slow work. It is cancelled when the page is left.
export function useJob(name, body, after = null) {
  const [state, setState] = useState({});
  const [run, setRun] = useState({ number: 0, cancelled: null });
  const asked = JSON.stringify([body, after]);
  const key = JSON.stringify([asked, run]);
  const isCancelled = run.cancelled === asked;
  useEffect(() => {
    if (body === null || isCancelled) return;
    let isWanted = true;
    const show = (news) => isWanted && setState({ key, ...news });
    (async () => {
      const { job } = await call(name, body);
      while (isWanted) {
        const { is_running, step, result } = await call("job", { job });
        if (!is_running) return show(result ? { job, result } : { error: new Error("The check was stopped.") });
        show({ step });
        await pause(POLL_MS);
      }
      await call("cancel", { job });
    })().catch((error) => show({ error }));
    return () => (isWanted = false);
  }, [key]);
  return {
    ...(state.key === key && state),
    isCancelled,
    cancel: () => setRun({ ...run, cancelled: asked }),
    retry: () => setRun({ number: run.number + 1, cancelled: null }),
  };
}
