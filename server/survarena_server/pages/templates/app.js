// Every page works without this script. It adds the reader's time zone, faults shown inside
// their form, upload progress, and regions that keep themselves up to date.
"use strict";

const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const parsed = (html) => new DOMParser().parseFromString(html, "text/html");
let shown = location.pathname + location.search;
const clock = new Intl.DateTimeFormat(undefined, {
  year: "numeric", month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", timeZoneName: "short",
});

function showRelevant() {
  for (const part of all("[data-when]")) {
    const [name, value] = part.dataset.when.split("=");
    part.hidden = part.closest("form").elements[name].value !== value;
  }
}

function dress(region) {
  const zone = clock.resolvedOptions().timeZone;
  for (const time of all("time", region)) time.textContent = clock.format(new Date(time.dateTime));
  for (const input of all("input[name=zone]", region)) input.value = zone;
  for (const text of all("[data-zone]", region)) text.textContent = zone;
  for (const link of all("a[data-start]", region)) link.click();
  showRelevant();
}

function showInForm(form, message) {
  const firstButton = form.querySelector("button:not([type=button])");
  const place = form.matches(".inline, .beside") ? form : firstButton || form.lastElementChild;
  place.before(message);
  message.focus();
}

function showPage(page, address) {
  const moved = address && address !== location.href.split("#")[0];
  if (moved) history.pushState(null, "", address);
  shown = location.pathname + location.search;
  document.title = page.title;
  document.body.replaceWith(page.body);
  dress(document);
  (document.querySelector(".said") || document.querySelector("main")).focus({ preventScroll: true });
  if (moved || !address) scrollTo(0, 0);
}

function send(form, button) {
  const request = new XMLHttpRequest();
  const action = new URL(button?.getAttribute("formaction") || form.getAttribute("action"), location).href;
  const fields = new FormData(form), files = form.enctype === "multipart/form-data";
  const bar = Object.assign(document.createElement("progress"), { ariaLabel: "Sending" });
  request.upload.onprogress = (sent) => {
    if (sent.loaded < sent.total) bar.value = sent.loaded / sent.total;
    else bar.removeAttribute("value");
  };
  request.onloadend = () => {
    bar.remove();
    form.ariaBusy = null;
    const page = parsed(request.responseText);
    if (request.status === 200 && !request.getResponseHeader("X-Refused")) {
      // After a mere check the form stays, with its file still chosen.
      if (action.endsWith("?dry_run=true")) return showInForm(form, page.querySelector(".said"));
      return showPage(page, request.responseURL === action && page.querySelector(".secret") ? null : request.responseURL);
    }
    const silent = Object.assign(document.createElement("div"), { className: "problems", role: "alert", tabIndex: -1 });
    silent.textContent = `The server did not take this (status ${request.status}). Try again.`;
    showInForm(form, page.querySelector(".problems") || silent);
  };
  for (const old of all(".problems, .said")) old.remove();
  form.ariaBusy = "true";
  if (!form.matches(".inline")) form.append(bar);
  request.open("POST", action);
  request.setRequestHeader("X-Inline", "1");
  request.send(files ? fields : new URLSearchParams(fields));
}

// A region is left alone while the reader is using it.
async function refresh() {
  const regions = all("[data-live]");
  if (regions.length && !document.hidden) {
    const answer = await fetch(location.href, { headers: { "X-Inline": "1" } }).catch(() => null);
    const page = parsed(answer?.ok ? await answer.text() : "");
    for (const region of regions) {
      const fresh = page.getElementById(region.id);
      if (fresh && region.isConnected && !region.contains(document.activeElement)) {
        region.replaceWith(fresh);
        dress(fresh);
      }
    }
  }
  setTimeout(refresh, 1500);
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.getAttribute("method") !== "post") return;
  event.preventDefault();
  if (!form.ariaBusy && (!form.dataset.ask || confirm(form.dataset.ask))) send(form, event.submitter);
});
document.addEventListener("click", (event) => {
  const boxes = event.target.dataset?.all ? all(`input[name^="${event.target.dataset.all}"]`) : [];
  const ticked = boxes.every((box) => box.checked);
  for (const box of boxes) box.checked = !ticked;
});
document.addEventListener("change", showRelevant);
addEventListener("popstate", () => location.pathname + location.search !== shown && location.reload());
dress(document);
setTimeout(refresh, 500);
