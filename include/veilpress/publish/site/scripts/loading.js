// Data comes as scripts, each of which hands its content to `veilpress.receive` under its key in the store.

const PAGE = document.currentScript.dataset;
const received = new Map();
const requested = new Map();
window.veilpress = { receive: (key, content) => received.set(key, content) };

/** The content, or undefined if the script cannot be loaded. */
async function run(key, src) {
  const script = html("script", { src });
  const loaded = await new Promise((done) => {
    script.onload = () => done(true);
    script.onerror = () => done(false);
    document.head.append(script);
  });
  script.remove();
  return loaded ? received.get(key) : undefined;
}

/** A file of a release. It never changes, so it is asked for once, unless that fails. */
async function load(release, name) {
  const key = `${release}/${name}`;
  if (!requested.has(key)) requested.set(key, run(key, release === PAGE.release ? name : PAGE.root + key));
  const content = await requested.get(key);
  if (!content) requested.delete(key);
  return content;
}

/** All releases, oldest first. The address is new each time, so no cache can hide a withdrawal. */
const loadCatalogue = (root = PAGE.root) => run("catalogue.js", `${root}catalogue.js?at=${Date.now()}`);

/** Now, and whenever the reader comes back to a page that was left open or that Back restores. */
function onEachVisit(action) {
  document.addEventListener("visibilitychange", () => document.hidden || action());
  return action();
}
