// The first thing that a reader sees: one group's figure in words, or why there is none.
// A `view` is what the page shows: {guide, catalogue, about, table, figure, cell, state, go}.

const MOST_NAMED = 3;

function showAnswer({ guide, about, table, figure, cell }) {
  const row = table.row(cell);
  const estimate = table.estimate(figure.column, row);
  const { value } = estimate;
  const [lower, upper] = (figure.spread?.columns ?? []).map((column) => table.value(column, row));
  fill(
    "answer",
    html("h2", {}, cellName(cell)),
    html("p", { class: "quiet" }, `${figure.title}, ${about.period}`),
    value === null
      ? html("p", { class: "headline absent" }, estimate.flags.includes("rough") ? "Too uncertain to publish" : "No figure is published")
      : html("p", { class: "headline" }, html("strong", {}, written(figure, value)), " ", figure.measured_in),
    guide.flagKey(estimate.flags),
    value !== null && [
      html("p", { class: "meaning" }, figure.meaning),
      html(
        "dl",
        { class: "facts" },
        figure.spread && lower !== null && upper !== null &&
          fact(figure.spread.title, intervalText(figure, { low: lower, high: upper }), figure.spread.meaning),
        fact("How sure is this figure?", `Likely ${intervalText(figure, estimate)}`, figure.certainty),
      ),
      html("p", { class: "quiet small" }, figure.caveat, " ", isTotal(cell) && figure.in_totals),
    ],
  );
}

const fact = (title, value, meaning) => html("div", {}, html("dt", {}, title), html("dd", {}, html("b", {}, value), html("small", {}, meaning)));

/** Why cells of the code lists have no row, as [a heading, the reason]. */
const whyAbsent = ({ about, table }) =>
  table.isCut ? ["Not on this page", "The table is too large to show whole. Its download has every published group."] : about.absent;

function someNames(cells) {
  const more = cells.length > MOST_NAMED ? `; and ${whole(cells.length - MOST_NAMED)} more` : "";
  return cells.slice(0, MOST_NAMED).map(cellName).join("; ") + more;
}

function showAbsent(view, { matches, absent, wider }) {
  const { table, figure } = view;
  const [heading, reason] = whyAbsent(view);
  const others = matches.length ? [] : absent.slice(1);
  const nearest = wider.find((cell) => table.value(figure.column, table.row(cell)) !== null);
  const offer = (cell) => [
    "The nearest wider group: ",
    html("button", { type: "button", class: "link", onclick: () => view.open(cell) }, cellName(cell)),
    html("small", {}, `${wordedFor(cell, figure).title}, ${view.about.period}: `, html("b", {}, written(figure, table.value(figure.column, table.row(cell)))), " ", figure.measured_in),
  ];
  fill(
    "answer",
    html("h2", {}, cellName(view.cell)),
    html("p", { class: "headline absent" }, heading),
    html("p", {}, reason),
    others.length > 0 && html("p", { class: "quiet small" }, `The same goes for: ${someNames(others)}.`),
    nearest && html("p", {}, offer(nearest)),
  );
}

function showNoMatch({ guide }, query) {
  const titles = guide.dimensions.map(({ title }) => title);
  fill(
    "answer",
    html("h2", {}, `Nothing matches “${query.trim()}”`),
    html("p", {}, "No group, table or figure of this release has such a name, whether published or not."),
    titles.length > 0 && html("p", { class: "quiet" }, `Try another word, or choose from the lists: ${titles.join(", ")}.`),
  );
}

/** Say where the search was not taken at its word. */
function showReading({ about, state }, { terms, ignored, wanted, period }) {
  const overruled = about.dimensions.flatMap(({ name, groups }, axis) => {
    const chosen = groups.get(state.chosen.get(name));
    return chosen && !wanted[axis].some(({ group }) => group === chosen) ? (wanted[axis][0]?.terms ?? []) : [];
  });
  const guessed = terms.filter((term) => term.readAs && !ignored.includes(term));
  const typed = (isKnown) => ignored.filter(({ stems }) => stems.size > 0 === isKnown).map((term) => term.typed);
  const [unknown, unfitting] = [typed(false), typed(true)];
  fill(
    "reading",
    period && period.path !== PAGE.release && [
      html("b", { class: "caution" }, `These figures are for ${about.period}. `),
      releaseLink(period, `Go to ${period.period}`, PAGE.root),
      ". ",
    ],
    overruled.length > 0 && `Showing your later choice in place of “${overruled.map((term) => term.typed).join(" ")}”. `,
    guessed.map((term) => `Read “${term.typed}” as “${term.readAs[0]}”${term.readAs.length > 1 ? " and the like" : ""}. `),
    unknown.length > 0 && html("b", { class: "caution" }, `Nothing matches ${quoted(unknown)}, so the figures go by the other words. `),
    unfitting.length > 0 && html("b", { class: "caution" }, `Searched without ${quoted(unfitting)}: no group of this table fits all the words.`),
  );
}

/** Every figure of the group, with its interval. */
function showAllFigures({ guide, about, table, cell }) {
  const bins = about.histograms.flatMap((histogram) => histogram.bins);
  const all = [...new Map([...about.figures, ...bins].map((figure) => [figure.column, figure])).values()];
  const estimates = all.map((figure) => table.estimate(figure.column, table.row(cell)));
  const line = (figure, place) =>
    html(
      "tr",
      {},
      html("th", { scope: "row" }, wordedFor(cell, figure).title, html("small", {}, figure.measured_in)),
      html("td", { class: "number" }, written(figure, estimates[place].value), guide.cautions(estimates[place].flags)),
      html("td", { class: "number quiet" }, intervalText(figure, estimates[place])),
    );
  fill(
    "all-figures",
    scrolling("All figures", html("table", { class: "plain" }, headings("Figure", "Estimate", "Likely true value"), html("tbody", {}, all.map(line)))),
    guide.flagKey(estimates.flatMap(({ flags }) => flags)),
  );
}

const headings = (first, ...numeric) =>
  html("thead", {}, html("tr", {}, html("th", { scope: "col" }, first), numeric.map((text) => html("th", { scope: "col", class: "number" }, text))));
