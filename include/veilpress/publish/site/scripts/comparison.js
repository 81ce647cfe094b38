// Groups side by side on one axis. Only the rows on show are ever in the document.

const FIRST_ROWS = 12;
const MORE_ROWS = 100;
const PAST_THE_AXIS = 0.04;

/** What the axis takes in. One rough interval must not squeeze all other groups, so it may run off the axis. */
function extent(estimates) {
  const isRough = ({ flags }) => flags.includes("rough");
  const all = estimates.flatMap(reach).filter((end) => end !== null);
  if (estimates.every(isRough)) return all;
  const firm = estimates.flatMap((each) => (isRough(each) ? [each.value] : reach(each))).filter((end) => end !== null);
  const [least, most] = [Math.min(...firm), Math.max(...firm)];
  const room = (most - least) / 2;
  return all.filter((end) => least - room <= end && end <= most + room);
}

/** `list` is {title, cells, nameOf, note}. The view's own cell is always among the rows. */
function showComparison(view, list, limit = FIRST_ROWS) {
  const { guide, table, figure, cell: own } = view;
  const isOwn = (cell) => keyOf(cell) === keyOf(own);
  const first = list.cells.slice(0, limit);
  const cells = first.some(isOwn) || table.row(own) === undefined ? first : [own, ...first];
  const estimates = cells.map((cell) => table.estimate(figure.column, table.row(cell)));
  const spreads = cells.map((cell) => (figure.spread?.columns ?? []).map((column) => table.value(column, table.row(cell))));
  const axis = axisFor([...extent(estimates), ...spreads.flat(), ...(figure.from_zero ? [0] : [])], 4);
  const line = (cell, place) => {
    const estimate = estimates[place];
    const beneath = estimate.value === null ? "not published" : `likely ${intervalText(figure, estimate)}`;
    return html(
      "tr",
      { "aria-current": isOwn(cell) && "true" },
      html("th", { scope: "row" }, html("button", { type: "button", onclick: () => view.open(cell) }, list.nameOf(cell))),
      html("td", { class: "figure number" }, html("strong", {}, written(figure, estimate.value)), html("small", {}, beneath), guide.cautions(estimate.flags)),
      html("td", { class: "drawn" }, rangeChart(figure, estimate, spreads[place], axis)),
    );
  };
  const more = () => {
    showComparison(view, list, limit + MORE_ROWS);
    byId("rows").querySelectorAll("tbody button")[limit].focus();
  };
  const tick = (value) => svg("text", { x: percentage(axis.at(value)), y: 13, "text-anchor": "middle" }, tickText(figure, value));
  const head = html(
    "tr",
    {},
    html("th", { scope: "col" }, "Group"),
    html("th", { scope: "col", class: "number" }, "Estimate"),
    html("th", { scope: "col", class: "drawn" }, html("span", { class: "unseen" }, "Chart"), svg("svg", { class: "axis", "aria-hidden": true }, axis.ticks.map(tick))),
  );
  byId("compared").textContent = list.title;
  fill(
    "rows",
    html("p", { class: "quiet small" }, present([wordedFor(cells.find(isTotal) ?? own, figure).title, figure.measured_in, view.about.period]).join(", ")),
    cells.length > 0 && [
      html("p", { class: "legend" }, keyItem("is-dot", "Estimate"), keyItem("is-whisker", "Its margin of error"), figure.spread && keyItem("is-band", figure.spread.title)),
      html("table", { class: "cells", "aria-labelledby": "compared" }, html("thead", {}, head), html("tbody", {}, cells.map(line))),
    ],
    list.cells.length > limit && html("button", { type: "button", class: "more", onclick: more }, `Show more of the ${whole(list.cells.length)}`),
    guide.flagKey(estimates.flatMap(({ flags }) => flags)),
    list.note && html("p", { class: "quiet small" }, list.note),
  );
}

/** A dot for the estimate, a whisker for its interval, dashed if it runs on, and a bar for the spread of the values. */
function rangeChart(figure, estimate, [from = null, to = null], axis) {
  const { value, low, high } = estimate;
  const x = (each) => percentage(axis.at(each));
  const across = (kind, x1, x2) => svg("line", { class: kind, x1, x2, y1: "50%", y2: "50%" });
  const arm = (end, edge) =>
    end === null || Math.abs(axis.at(end) - 0.5) > 0.5 + PAST_THE_AXIS
      ? across("whisker endless", x(value), percentage(edge))
      : [across("whisker", x(value), x(end)), svg("line", { class: "whisker", x1: x(end), x2: x(end), y1: "39%", y2: "61%" })];
  const hasSpread = from !== null && to !== null && to >= from;
  const said = hasSpread && `${figure.spread.title}: ${intervalText(figure, { low: from, high: to })}`;
  return svg(
    "svg",
    { class: "range", ...(said ? { role: "img", "aria-label": said } : { "aria-hidden": true }) },
    said && svg("title", {}, said),
    axis.ticks.map((tick) => svg("line", { class: "grid", x1: x(tick), x2: x(tick), y1: 0, y2: "100%" })),
    hasSpread && svg("rect", { class: "band", x: x(from), width: percentage(axis.at(to) - axis.at(from)), y: "27%", height: "46%", rx: 4 }),
    value !== null && [
      (low !== null || high !== null) && [arm(low, -PAST_THE_AXIS), arm(high, 1 + PAST_THE_AXIS)],
      svg("circle", { class: dotClass(estimate), cx: x(value), cy: "50%", r: 4 }),
    ],
  );
}
