// A group's figure over the periods, beside other groups', each period from the release that stands.

const MOST_PERIODS = 12;
const MOST_LINES = 5;
const PERIOD_LABEL_WIDTH = 62;

/** Months since the year 0, of 2024, 2024Q1 or 2024-01. */
function monthOf(period) {
  const [, year, kind, part = 1] = period.match(/^(\d+)(?:([Q-])(\d+))?$/);
  return 12 * year + (part - 1) * (kind === "Q" ? 3 : 1);
}

/** The releases round this one that have the table, as {period, path}. */
function trendReleases({ about, catalogue }) {
  const own = { period: PAGE.release.split("/")[2], path: PAGE.release };
  const others = standingReleases(catalogue, productOf(own.path)).filter((each) => each.period !== own.period && each.tables.includes(about.name));
  const all = [...others, own].sort((a, b) => monthOf(a.period) - monthOf(b.period));
  const start = Math.max(0, Math.min(all.length - MOST_PERIODS, all.indexOf(own) - MOST_PERIODS / 2));
  return all.slice(start, start + MOST_PERIODS);
}

/** For each cell, the estimate in one release, or else why there is none. */
async function estimatesIn({ about, table: own, figure }, { path }, cells) {
  const table = await Table.load(path, about.name, about.dimensions);
  const none = (why) => ({ value: null, low: null, high: null, flags: [], why });
  if (!table) return cells.map(() => none("cannot be loaded"));
  const [then, now] = [table, own].map((each) => each.columns.get(figure.column));
  const isChanged = ([fact, value]) => fact in (now.estimates ?? {}) && JSON.stringify(value) !== JSON.stringify(now.estimates[fact]);
  const differs = Object.entries(then?.estimates ?? {}).some(isChanged);
  if (differs || String(table.keys.toSorted()) !== String(own.keys.toSorted())) return cells.map(() => none("not comparable"));
  await Promise.all(cells.map((cell) => table.hold(cell.map((group) => [group]))));
  const why = (cell) => (table.isCut && table.row(cell) === undefined ? "see its download" : "not published");
  return cells.map((cell) => ({ ...table.estimate(figure.column, table.row(cell)), why: why(cell) }));
}

async function loadTrend(view, releases) {
  const cells = distinct([view.cell, ...besideCells(view)]).slice(0, MOST_LINES);
  const byPeriod = await Promise.all(releases.map((release) => estimatesIn(view, release, cells)));
  return { cells, byPeriod, periods: releases.map(({ period }) => (view.about.is_annual ? period.slice(0, 4) : period)) };
}

/** `candidates` are the cells that the reader may add. */
function trendOf(view, { cells, byPeriod, periods }, candidates) {
  const { guide, figure, state } = view;
  const lines = cells.map((_, line) => byPeriod.map((estimates) => estimates[line]));
  const keys = cells.map(keyOf);
  const change = (beside) => view.go({ beside }).then(() => byId("beside")?.focus());
  const remove = (line) => html("button", { type: "button", "aria-label": `Remove ${cellName(cells[line])}`, onclick: () => change(state.beside.filter((key) => key !== keys[line])) }, "×");
  const offered = candidates.filter((cell) => !keys.includes(keyOf(cell))).slice(0, MOST_OPTIONS);
  const options = offered.map((cell) => new Option(cellName(cell), keyOf(cell))).sort((a, b) => alphabetical(a.text, b.text));
  const entry = (estimate) =>
    html("td", { class: "number" }, written(figure, estimate.value), html("small", {}, estimate.value === null ? estimate.why : `likely ${intervalText(figure, estimate)}`), guide.cautions(estimate.flags));
  const rows = byPeriod.map((estimates, place) => html("tr", {}, html("th", { scope: "row" }, periods[place]), estimates.map(entry)));
  return [
    html("p", { class: "quiet small" }, present([figure.title, figure.measured_in]).join(", "), ". Upright lines are margins of error."),
    html("p", { class: "legend" }, cells.map((cell, line) => keyItem(`is-dot line-${line}`, [cellName(cell), line > 0 && remove(line)]))),
    trendChart(figure, periods, lines, chartWidth("over-time")),
    changeText(view),
    cells.length < MOST_LINES && options.length > 0 &&
      html("label", {}, "Add a group to the chart", html("select", { id: "beside", onchange: ({ target }) => change([...keys.slice(1), target.value]) }, new Option("Choose…", ""), options)),
    scrolling("The figures over time", html("table", { class: "plain" }, headings("Period", ...cells.map(cellName)), html("tbody", {}, rows))),
    guide.flagKey(lines.flat().flatMap(({ flags }) => flags)),
  ];
}

/** The cells that the address names. Anyone can edit an address, so what names none is passed over. */
function besideCells({ about, state }) {
  return state.beside.flatMap((key) => {
    try {
      const ids = JSON.parse(key);
      const cell = about.dimensions.map((dimension, axis) => dimension.groups.get(ids[axis]));
      return cell.every(Boolean) ? [cell] : [];
    } catch {
      return [];
    }
  });
}

/** The published change, which has an interval of its own. It falls with the release that it was worked out from. */
function changeText({ about, table, figure, cell, catalogue }) {
  const change = table.estimate(`${figure.column}_change`, table.row(cell));
  if (change.value === null) return false;
  const product = productOf(PAGE.release);
  const base = catalogue.find(({ path }) => path === `${product}/${about.change_since}/r${about.change_since_revision}`);
  if (base && !standingReleases(catalogue, product).includes(base)) {
    const fate = base.withdrawn ? "withdrawn" : "replaced";
    return html("p", {}, `No change is shown: it was worked out from figures of ${base.period} that have since been ${fate}.`);
  }
  const inPoints = (text) => text.replaceAll("%", " points");
  const size = inPoints(`${change.value > 0 ? "+" : ""}${written(figure, change.value)}`);
  const mayBeNoise = (change.low ?? 0) <= 0 && (change.high ?? 0) >= 0;
  const since = `Change since ${about.change_since ?? "the release before"}: `;
  return html("p", {}, since, html("strong", {}, size), ` (likely ${inPoints(intervalText(figure, change))}).`, mayBeNoise && " That is within the margin of error, so there may be no real change.");
}

/** A line is not drawn across a period without a figure, or across a change in what the group's code means. */
function trendChart(figure, periods, lines, width) {
  const chart = uprightChart(figure, [...lines.flat().flatMap(reach), ...(figure.from_zero ? [0] : [])], width);
  const months = periods.map(monthOf);
  const margin = 0.5 / periods.length;
  const middle = (place) => chart.x(margin + ((1 - 2 * margin) * (months[place] - months[0])) / (months.at(-1) - months[0] || 1));
  const drawn = lines.map((estimates, line) => {
    const x = (place) => middle(place) + 5 * (line - (lines.length - 1) / 2); // So that whiskers do not hide each other.
    const point = (estimate, place) => {
      const before = estimates[place - 1]?.value ?? null;
      const isJoined = before !== null && !estimate.flags.includes("break");
      return [
        isJoined && svg("line", { class: "course", x1: x(place - 1), y1: chart.y(before), x2: x(place), y2: chart.y(estimate.value) }),
        chart.whisker(x(place), estimate),
        svg("circle", { class: dotClass(estimate), cx: x(place), cy: chart.y(estimate.value), r: 4 }),
      ];
    };
    return svg("g", { class: `line-${line}` }, estimates.map((estimate, place) => estimate.value !== null && point(estimate, place)));
  });
  let free = -Infinity;
  const labels = periods.map((period, place) => {
    if (middle(place) < free) return false;
    free = middle(place) + PERIOD_LABEL_WIDTH;
    return chart.label(middle(place), period);
  });
  return chart.frame("trend", "The trend, as in the table below", drawn, labels);
}
