// Counts holds down, and keeps a live page up to date. Every page reads whole without it.

const TICK_MS = 250;
const REFRESH_MS = 5000;

// The server says how long is left, so the reader's clock need not be right.
let readAt = performance.now();

function countDown() {
  for (const countdown of document.querySelectorAll(".countdown")) {
    const left = Math.max(0, Number(countdown.getAttribute("data-left-ms")) - (performance.now() - readAt));
    countdown.querySelector("progress")?.setAttribute("value", String(left));
    countdown.querySelector("[role=timer]")?.replaceChildren(left > 0 ? `${Math.ceil(left / 1000)}s` : "ended");
  }
}

/**
 * Whether new content would take away the reader's focus, selection or place in a wide table.
 * @param {HTMLElement} main
 */
function isInUse(main) {
  const hasFocus = main.querySelector(":focus-visible") !== null;
  const isScrolled = [...main.querySelectorAll(".scrolls")].some((table) => table.scrollLeft > 0);
  return hasFocus || isScrolled || document.getSelection()?.isCollapsed === false;
}

/**
 * Reads the page again, and says in a word how that went.
 * @param {HTMLElement} main
 */
async function refresh(main) {
  if (isInUse(main)) return "Held still";
  const answer = await fetch(location.href);
  if (answer.status === 401) location.reload();
  const fresh = new DOMParser().parseFromString(await answer.text(), "text/html").querySelector("main");
  if (!answer.ok || !fresh) return "Out of date";
  for (const details of main.querySelectorAll("details")) {
    fresh.querySelector(`#${details.id}`)?.toggleAttribute("open", details.open);
  }
  main.replaceChildren(...fresh.childNodes);
  readAt = performance.now();
  return "Live";
}

async function stayLive() {
  const main = document.querySelector("main");
  if (main && !document.hidden && document.querySelector("#live:checked")) {
    const state = await refresh(main).catch(() => "Out of date");
    document.querySelector("#freshness")?.replaceChildren(state);
  }
  setTimeout(stayLive, REFRESH_MS);
}

setInterval(countDown, TICK_MS);
setTimeout(stayLive, REFRESH_MS);
