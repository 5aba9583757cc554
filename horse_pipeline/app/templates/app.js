// The app works without this script. It adds the countdown, saving in place, and updates from other devices.
"use strict";
const POLL_MS = 3000, DOUBLE_TAP_MS = 600, TOAST_MS = 8000;
const FOCUSABLE = "a, button, input:not([type=hidden]), select, textarea, summary, #toast";
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const parse = (text) => new DOMParser().parseFromString(text, "text/html");
let shownAt, toastTimer, isSaving = false, isEdited = false, lastSubmitAt = -Infinity, saves = 0;

function tick() {
  for (const clock of all("[data-seconds]")) {
    const left = Math.round(clock.dataset.seconds - (Date.now() - shownAt) / 1000);
    const [hours, minutes] = [Math.floor(left / 3600), Math.floor(left / 60) % 60];
    clock.textContent = left <= 0 ? "Due" : hours >= 48 ? `${Math.floor(hours / 24)} days`
      : hours ? `${hours} h ${minutes} min` : `${minutes}:${String(left % 60).padStart(2, "0")}`;
  }
}

function say(text) {
  const toast = document.getElementById("toast");
  if (text) toast.replaceChildren(Object.assign(document.createElement("p"), { textContent: text }));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => toast.querySelector("button:focus") ? say() : toast.replaceChildren(), TOAST_MS);
}

function start() {
  shownAt = Date.now();
  isEdited = false;
  for (const chip of all(".chips [aria-current]")) {
    chip.parentElement.scrollLeft = chip.offsetLeft - chip.parentElement.offsetLeft - (chip.parentElement.clientWidth - chip.clientWidth) / 2;
  }
  tick();
}

// What a control is, wherever it stands. New odds reorder the runners, so its position may now be another horse's.
const identity = (control) => [
  control.closest("[id]")?.id, control.tagName, control.name, control.getAttribute("href"), control.getAttribute("aria-label"),
  control.form?.getAttribute("action"), control.form?.elements.entry?.value, control.closest("details[id]") ? "" : control.textContent,
].join();

// An update from elsewhere keeps the reader's place: what is open, what has the focus, and the latest message.
// After a save, open runners stay open, and the focus goes to the message: it is read out, and Undo is the next stop.
function show(page, keepsPlace) {
  const focused = identity(document.activeElement);
  const open = new Set(all("details").map((each, n) => each.open && (each.id || n)));
  all("details", page).forEach((each, n) => { if (keepsPlace || each.id) each.open = open.has(each.id || n); });
  if (keepsPlace) page.getElementById("toast").replaceWith(document.getElementById("toast"));
  document.title = page.title;
  document.body.replaceWith(page.body);
  const target = keepsPlace ? all(FOCUSABLE).find((each) => identity(each) === focused) : document.getElementById("toast");
  target?.focus({ preventScroll: true });
  start();
}

function complain(form, text) {
  form.querySelector(".error")?.remove();
  const error = Object.assign(document.createElement("p"), { className: "error", role: "alert", textContent: text });
  form.append(error);
  error.scrollIntoView({ block: "center" });
}

const view = (url) => url.pathname + (url.searchParams.get("tab") ?? "runners");

document.addEventListener("input", () => { isEdited = true; });
document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  event.preventDefault();
  // The second of two quick taps could land on another button of the new page.
  if (isSaving || (!isEdited && event.timeStamp - lastSubmitAt < DOUBLE_TAP_MS)) return;
  [isSaving, lastSubmitAt] = [true, event.timeStamp];
  saves += 1;
  form.setAttribute("aria-busy", "true");
  try {
    const response = await fetch(form.action, { method: "POST", body: new FormData(form, event.submitter) });
    const page = parse(await response.text()), url = new URL(response.url);
    if (!response.redirected) return complain(form, (page.querySelector(".error") ?? page.body).textContent);
    const isSameView = view(url) === view(new URL(location.href));
    url.searchParams.delete("saved");
    history.replaceState(null, "", url);
    show(page, false);
    if (!isSameView) scrollTo(0, 0);
    say();
  } catch {
    complain(form, "The app did not answer. Try again: this cannot be saved twice.");
  } finally {
    isSaving = false;
    form.removeAttribute("aria-busy");
  }
});

async function poll() {
  const savesBefore = saves, isIdle = () => !isSaving && !isEdited && saves === savesBefore && !document.activeElement.matches("input, select, textarea");
  if (document.body.dataset.version && !document.hidden && isIdle()) {
    try {
      const { version } = await (await fetch("/api/version")).json();
      if (version !== document.body.dataset.version) {
        const response = await fetch(location.href), page = parse(await response.text());
        if (response.ok && isIdle()) show(page, true);
      }
    } catch {
      say("The app is not answering, so this page may be out of date.");
    }
  }
  setTimeout(poll, POLL_MS);
}

start();
say();
setInterval(tick, 1000);
setTimeout(poll, POLL_MS);
