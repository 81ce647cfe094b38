// A release's page. No figure is shown before the catalogue has said whether the release still stands.

const guideLoaded = byId("figures") && load(PAGE.release, PAGE.guide);
let explorer;
let readsWithdrawn = false;

/** Only the catalogue knows which tables have a CSV over all periods now. */
function linkAllPeriods(catalogue) {
  const paths = new Map(Object.entries(catalogue.findLast(({ path }) => productOf(path) === productOf(PAGE.release))?.all_periods ?? {}));
  for (const link of document.querySelectorAll("[data-all-periods]")) {
    link.hidden = !paths.has(link.dataset.allPeriods);
    if (!link.hidden) link.href = PAGE.root + paths.get(link.dataset.allPeriods);
  }
}

async function visit() {
  const catalogue = await loadCatalogue();
  const unknown = { said: ["It could not be checked whether this release still stands."] };
  const { said, grave, withdrawn } = catalogue ? standingOf(catalogue, PAGE.release, PAGE.root) : unknown;
  if (!catalogue && explorer?.catalogue) return; // What was known stays known.
  const guide = await guideLoaded;
  const isVeiled = Boolean(withdrawn && !(readsWithdrawn && guide));
  const unveil = () => {
    readsWithdrawn = true;
    visit().then(() => moveTo("answer"));
  };
  const button = isVeiled && guide && html("button", { type: "button", onclick: unveil }, "Show the withdrawn figures");
  fill("standing", said, button).classList.toggle("grave", Boolean(grave));
  byId("downloads").hidden = isVeiled;
  linkAllPeriods(catalogue ?? []);
  if (!byId("figures")) return;
  byId("figures").hidden = isVeiled;
  if (!guide) {
    fill("answer", html("p", {}, "The figures cannot be loaded. Check your connection and reload, or use the downloads below."));
    return;
  }
  explorer ??= new Explorer(new Guide(guide));
  const isNews = JSON.stringify([catalogue, isVeiled]) !== explorer.known;
  Object.assign(explorer, { catalogue, known: JSON.stringify([catalogue, isVeiled]) });
  if (isNews && !isVeiled) await explorer.show();
}

keepViewInAddress();
onEachVisit(visit);
