// The token stays in this page's memory. What the server says goes into the page as text, never as markup.
const byId = (id) => document.getElementById(id);
const asTitle = (name) => name.replaceAll("_", " ").replace(/^./, (first) => first.toUpperCase());
const YES_OR_NO = new Map([["true", "Yes"], ["false", "No"]]);

// The API's own messages are for programmers.
const UNREACHABLE = "The forecasting service cannot be reached. Check your connection, and try again.";
const REFUSALS = {
  401: () => "That token is not valid, or no longer is. Check it, or ask the publisher for a new one.",
  422: () => "The model has changed since this form was opened. Reload the page.",
  429: (headers) => `That is too many requests for now. Try again in ${headers.get("Retry-After")} seconds.`,
};
const FAULT = "No forecast can be made just now. Try again later, or tell the publisher.";

let target = {};
let turn = 0;

async function call(path, body) {
  const token = encodeURIComponent(byId("token").value.trim()); // A header cannot hold just any text.
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
  const response = await fetch(path, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) }).catch(() => null);
  if (!response) throw new Error(UNREACHABLE);
  if (response.status === 401) show("sign-in");
  if (!response.ok) throw new Error(REFUSALS[response.status]?.(response.headers) ?? FAULT);
  return response.json().catch(() => Promise.reject(new Error(FAULT)));
}

function show(form) {
  for (const id of ["sign-in", "ask"]) byId(id).hidden = id !== form;
}

/** A forecast is no surer than three digits. */
function written(value) {
  const places = Number.isInteger(target.decimals) ? { maximumFractionDigits: target.decimals, roundingPriority: "lessPrecision" } : {};
  return value.toLocaleString("en", { style: target.percent ? "percent" : "decimal", maximumSignificantDigits: 3, ...places });
}

/** Nothing is chosen for the reader. Labels are sorted, and bare codes keep their order, which may be a ranking. */
function list(codes, labels) {
  const isShared = (label) => labels.indexOf(label) !== labels.lastIndexOf(label);
  const text = (code, label) => (!label ? (YES_OR_NO.get(code) ?? asTitle(code)) : isShared(label) ? `${label} (${code})` : label);
  const options = codes.map((code, at) => new Option(text(code, labels[at]), code));
  if (labels.length && !labels.every((label) => /\d/.test(label))) options.sort((a, b) => a.text.localeCompare(b.text, "en", { numeric: true }));
  const select = document.createElement("select");
  select.append(new Option("Choose…", ""), ...options);
  return select;
}

function field({ name, title, codes, labels, bounds }, { measured_in } = {}) {
  const control = codes ? list(codes, labels) : document.createElement("input");
  const words = title === name ? asTitle(name) : title;
  control.dataset.advice = `Choose an answer for “${words}”.`;
  if (bounds) {
    const [min, max] = bounds;
    const range = bounds.map((bound) => bound.toLocaleString("en")).join(" to ");
    Object.assign(control, { type: "number", step: "any", min, max, placeholder: range });
    control.dataset.advice = `Enter a number from ${range} for “${words}”.`;
  }
  Object.assign(control, { name, required: true });
  const label = document.createElement("label");
  label.append(measured_in ? `${words} (${measured_in})` : words, control);
  return label;
}

/** A figure must never stand under answers that it was not made from, so one that is on its way is dropped too. */
function forget() {
  turn += 1;
  byId("error").textContent = "";
  byId("answer").hidden = true;
  for (const control of document.querySelectorAll("[aria-invalid]")) control.removeAttribute("aria-invalid");
}

function onSubmit(id, ask, take) {
  byId(id).addEventListener("input", forget);
  byId(id).addEventListener("submit", async (event) => {
    event.preventDefault();
    forget();
    const own = turn;
    try {
      const answer = await ask(byId(id));
      if (own === turn) take(answer);
    } catch (error) {
      if (own === turn) byId("error").textContent = error.message;
    }
  });
}

function askForecast(form) {
  const wrong = form.querySelector(":invalid");
  if (!wrong) return call("v1/predict", Object.fromEntries(new FormData(form)));
  wrong.setAttribute("aria-invalid", true);
  wrong.focus();
  throw new Error(wrong.dataset.advice);
}

onSubmit("sign-in", () => call("v1/model"), (model) => {
  target = model.shown[model.target] ?? {};
  document.title = document.querySelector("h1").textContent = model.title;
  byId("target").textContent = `${target.title ?? asTitle(model.target)}: the forecast median`;
  byId("measured-in").textContent = target.measured_in ?? "";
  byId("features").replaceChildren(...model.features.map((feature) => field(feature, model.shown[feature.name])));
  show("ask");
  byId("ask").querySelector("select, input").focus();
});

onSubmit("ask", askForecast, ({ p10, p50, p90, version }) => {
  const [period, revision] = version.split("/r");
  byId("low").textContent = written(p10);
  byId("median").textContent = written(p50);
  byId("high").textContent = written(p90);
  byId("version").textContent = `From the model of ${period}${revision > 1 ? `, revision ${revision}` : ""}.`;
  byId("answer").hidden = false;
  byId("answer").scrollIntoView({ block: "nearest" });
});
