
const MOST_PERIODS = 12;

/** This product's releases, oldest first, as the catalogue has them now. A release that was copied away has none. */
async function siblings() {
  const product = `${RELEASE.split("/", 2).join("/")}/`;
  return ((await load("catalogue.js")) ?? []).filter((release) => release.path.startsWith(product));
}

/** Say if this release was withdrawn or revised, or if there is a later one: its own files never change. */
async function showStanding() {
  const releases = await siblings();
  const own = releases.find((release) => release.path === RELEASE);
  if (!own) return;
  const later = releases.slice(releases.indexOf(own) + 1).filter((release) => !release.withdrawn);
  const revised = later.findLast((release) => release.period === own.period);
  const link = (release, text) => html("a", { href: `${ROOT}${release.path}/index.html` }, text);
  const said = [
    own.withdrawn && [html("strong", {}, "This release was withdrawn. Do not use its figures. "), `${own.withdrawn.notice} `],
    revised && ["It is replaced by ", link(revised, `revision ${revised.revision}`), ". "],
    !revised && later.length > 0 && ["There is a later release: ", link(later.at(-1), later.at(-1).period), "."],
  ].filter(Boolean);
  filled(byId("standing"), { class: own.withdrawn ? "notice grave" : "notice" }, said).hidden = !said.length;
}

/** Fill a panel with one cell's figures in the periods round this one, each from its latest revision that stands. */
async function showTrend(panel, name, table, chart, row) {
  const period = RELEASE.split("/")[2];
  const standing = (await siblings()).filter((release) => !release.withdrawn && release.tables.includes(name));
  const paths = new Map([...standing.map((release) => [release.period, release.path]), [period, RELEASE]]);
  const all = [...paths.keys()].sort();
  const start = Math.max(0, Math.min(all.length - MOST_PERIODS, all.indexOf(period) - MOST_PERIODS / 2));
  const points = await Promise.all(
    all.slice(start, start + MOST_PERIODS).map(async (each) => {
      const other = await Table.load(paths.get(each), name);
      return { period: each, table: other, row: other?.sameCell(table, row) };
    }),
  );
  const drawing = html("div");
  panel.replaceChildren(drawing, html("div", { class: "scroll", tabindex: 0 }, trendTable(points, chart, period)));
  drawing.append(trendChart(points, chart, Math.max(drawing.clientWidth, 260)));
  const change = table.estimate(`${chart.centre}_change`, row);
  if (change.value !== null) {
    const what = table.columns.get(`${chart.centre}_change`).description.split(". ")[0] || "The change";
    const size = `${change.value > 0 ? "+" : ""}${number(change.value)}`;
    drawing.append(html("p", {}, `${what}: `, html("strong", {}, size), interval(change) && ` (${interval(change)})`));
  }
  const published = points.filter((point) => point.row !== undefined);
  drawing.append(flagKey(published.flatMap((at) => chart.all.flatMap((each) => at.table.flags(each, at.row)))) || "");
  if (points.length === 1) drawing.append(html("p", { class: "quiet" }, "A trend needs a second release."));
}

function trendTable(points, chart, period) {
  const heading = (text) => html("th", { scope: "col", class: "number" }, text);
  const figures = ({ table, row }) => {
    if (row === undefined) {
      const whole = table && table.rows.length === table.published;
      return html("td", { colspan: chart.all.length + 1, class: "number quiet" }, whole ? "not published" : "see its download");
    }
    return [
      chart.all.map((name) => html("td", { class: "number" }, number(table.value(name, row)), caution(table.flags(name, row)))),
      html("td", { class: "number quiet" }, interval(table.estimate(chart.centre, row))),
    ];
  };
  const headings = [...chart.all.map(statisticName), `${statisticName(chart.centre)}, 90%`];
  return html(
    "table",
    { class: "plain" },
    html("tr", {}, html("th", { scope: "col" }, "Period"), headings.map(heading)),
    points.map((point) =>
      html("tr", point.period === period ? { class: "own" } : {}, html("th", { scope: "row" }, point.period), figures(point)),
    ),
  );
}
