// The draft lives in this browser, with the release that it started from.
import { useEffect, useRef, useState } from "./vendor/libraries.js";

const isSame = (a, b) => a.text === b.text && a.tests === b.tests;
const startingAt = (live) => ({ base: live, text: live.text, tests: live.tests });

// A draft moves on to a new release by itself only where that loses nothing.
function current(stored, live) {
  if (!stored || isSame(stored, stored.base) || isSame(stored, live)) return startingAt(live);
  return isSame(stored.base, live) ? { ...stored, base: live } : stored;
}

export function useDraft({ environment, live, author, is_signed_in }) {
  const place = [location.pathname, environment.redis, environment.namespace, environment.files.rules, is_signed_in && author];
  const key = `feedrank-draft:${JSON.stringify(place)}`;
  const read = () => JSON.parse(localStorage.getItem(key));
  const [stored, setStored] = useState(read);
  const [isUnsaved, setUnsaved] = useState(false);
  const draft = current(stored, live);
  const latest = useRef(); // a form's answer may come after more has been typed
  latest.current = draft;

  function save(next) {
    setStored(next);
    try {
      localStorage.setItem(key, JSON.stringify(next));
      setUnsaved(false);
    } catch {
      setUnsaved(true); // the browser's storage is full
    }
  }

  useEffect(() => {
    const follow = (event) => event.key === key && setStored(read()); // another tab
    addEventListener("storage", follow);
    return () => removeEventListener("storage", follow);
  }, [key]);

  // Or a draft that has been published would come back when someone publishes over it.
  useEffect(() => {
    if (stored && isSame(stored, live) && !isSame(stored.base, live)) save(startingAt(live));
  }, [live.stamp, stored]);

  return {
    ...draft,
    isUnsaved,
    isChanged: !isSame(draft, draft.base),
    isBehind: draft.base.stamp !== live.stamp,
    change: (news) => save({ ...latest.current, ...news }),
    discard: () => save(startingAt(live)),
  };
}
