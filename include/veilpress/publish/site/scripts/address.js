// What the page shows is kept after the "#" of its address, which a browser never sends to the server.

const CHOSEN = "in.";
const FIELDS = ["q", "table", "figure", "by", "order", "trend"];

/** `chosen` has a group's id for each filtered dimension, and `beside` the further cells in the trend. */
function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const chosen = [...given].filter(([name]) => name.startsWith(CHOSEN));
  return {
    ...Object.fromEntries(FIELDS.map((name) => [name, given.get(name) ?? ""])),
    chosen: new Map(chosen.map(([name, id]) => [name.slice(CHOSEN.length), id])),
    beside: given.getAll("beside"),
  };
}

function writeAddress(state, { replace }) {
  const kept = new URLSearchParams([
    ...FIELDS.filter((name) => state[name]).map((name) => [name, state[name]]),
    ...[...state.chosen].map(([name, id]) => [CHOSEN + name, id]),
    ...state.beside.map((cell) => ["beside", cell]),
  ]);
  history[replace ? "replaceState" : "pushState"](null, "", `#${kept}`);
}

function keepViewInLinks() {
  for (const link of document.querySelectorAll("[data-keeps-view]")) link.hash = location.hash;
}

function moveTo(id) {
  byId(id).focus({ preventScroll: true });
  byId(id).scrollIntoView({ block: "start" });
}

/** A link to a part of the page would otherwise put its own name in place of the view. */
function keepViewInAddress() {
  for (const link of document.querySelectorAll('a[href^="#"]')) {
    link.addEventListener("click", (event) => {
      event.preventDefault();
      moveTo(link.hash.slice(1));
    });
  }
}
