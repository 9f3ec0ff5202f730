// Keeps the page current. Everything else works without it.
"use strict";

const main = document.querySelector("main");
const notice = document.getElementById("stale");
const PATIENCE_MS = 30000;
let updatedAt = new Date();
let timer;
let asking = false;
let halted = false;

// Edits the page in place, so that focus, selection, scrolling and typed text all stay.
function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  morphChildren(old, fresh);
}

const identity = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;

function morphChildren(old, fresh) {
  const spare = new Map();
  for (const node of old.childNodes) {
    if (!spare.has(identity(node))) spare.set(identity(node), []);
    spare.get(identity(node)).push(node);
  }
  const wanted = [...fresh.childNodes].map((node) => {
    const twin = spare.get(identity(node))?.shift();
    if (twin) morph(twin, node);
    return twin ?? node;
  });
  for (const nodes of spare.values()) nodes.forEach((node) => node.remove());
  // Moving a node blurs it, so whatever holds the focus stays and the rest moves around it.
  const anchor = wanted.find((node) => node.contains(document.activeElement));
  let cursor = old.firstChild;
  for (const node of wanted) {
    if (node === cursor || node === anchor) cursor = node.nextSibling;
    else old.insertBefore(node, cursor);
  }
}

function warn(text) {
  notice.querySelector("span").textContent = text;
  notice.hidden = !text;
  document.body.classList.toggle("stale", Boolean(text));
}

// A button must never come to approve something other than what was read. When one hold goes,
// the button of the next would slide into its place.
function swapsApproval(fresh) {
  const [before, after] = [main.dataset.approves, fresh.dataset.approves];
  return before && after && before !== after;
}

function show(page) {
  const fresh = page.querySelector("main");
  if (swapsApproval(fresh)) {
    halted = true;
    main.querySelectorAll("button").forEach((button) => (button.disabled = true));
    warn("What is held has changed since you opened this page.");
    return;
  }
  morph(main, fresh);
  document.title = page.title;
  updatedAt = new Date();
  warn("");
}

function outdated(cause) {
  warn(`Out of date: last updated at ${updatedAt.toLocaleTimeString()}. ${cause}`);
}

async function update() {
  clearTimeout(timer);
  if (asking || halted || document.hidden || !main.dataset.refresh) return;
  asking = true;
  try {
    const options = { headers: { Accept: "text/html" }, signal: AbortSignal.timeout(PATIENCE_MS) };
    const response = await fetch(location.href, options);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (response.ok) show(page);
    else outdated(page.querySelector("[data-cause]")?.textContent ?? `HTTP ${response.status}.`);
  } catch {
    outdated("The server does not answer.");
  }
  asking = false;
  schedule();
}

function schedule() {
  if (main.dataset.refresh) timer = setTimeout(update, main.dataset.refresh * 1000);
}

document.addEventListener("visibilitychange", update);
notice.querySelector("button").addEventListener("click", () => location.reload());

// An action may take seconds, and a second click would ask for it twice.
document.addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  if (document.body.classList.contains("submitting")) event.preventDefault();
  document.body.classList.add("submitting");
  halted = true;
});
window.addEventListener("pageshow", (event) => {
  if (event.persisted) location.reload();
});

schedule();
