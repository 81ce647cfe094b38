
/** A linear axis with round ticks that takes in all the values. `at` gives a position from 0 to 1. */
function axis(values, wanted) {
  const known = values.filter((value) => value !== null);
  let [low, high] = known.length ? [Math.min(...known), Math.max(...known)] : [0, 1];
  if (low === high) [low, high] = [low - (Math.abs(low) / 10 || 1), high + (Math.abs(high) / 10 || 1)];
  const power = 10 ** Math.floor(Math.log10((high - low) / wanted));
  const step = [1, 2, 5, 10].map((times) => times * power).find((size) => (high - low) / size <= wanted) ?? 10 * power;
  const [first, last] = [Math.floor(low / step), Math.ceil(high / step)];
  return {
    ticks: Array.from({ length: last - first + 1 }, (_, place) => (first + place) * step),
    at: (value) => (value / step - first) / (last - first),
  };
}

/** What an axis must take in. An interval with no upper end gets room in which to be seen running on. */
const reach = ({ value, low, high }) => [value, low, high ?? (value === null || low === null ? null : 2 * value - low)];
const extent = (table, chart, row) => chart.all.flatMap((name) => reach(table.estimate(name, row)));
const dotClass = (table, chart, row) => (table.flags(chart.centre, row).length ? "centre flagged" : "centre");
const PAST_THE_AXIS = "104%";
const percent = (share) => `${(100 * share).toFixed(2)}%`;

function axisLabels(scale) {
  const label = (tick) => svg("text", { x: percent(scale.at(tick)), y: 13, "text-anchor": "middle" }, SHORT.format(tick));
  return svg("svg", { class: "axis", "aria-hidden": true }, scale.ticks.map(label));
}

/** A bar from the lowest percentile to the highest, a dot at the centre, and a whisker for each one's interval. */
function rangeChart(table, chart, row, scale) {
  const x = (value) => percent(scale.at(value));
  const estimates = chart.all.map((name) => table.estimate(name, row)).filter(({ value }) => value !== null);
  const [from, to] = [estimates[0]?.value, estimates.at(-1)?.value];
  const centre = table.value(chart.centre, row);
  const said = chart.all.map((name) => {
    const estimate = table.estimate(name, row);
    const notes = [interval(estimate), inWords(table.flags(name, row))].filter(Boolean).join("; ");
    return `${statisticName(name)} ${number(estimate.value)}${notes && ` (${notes})`}`;
  });
  const whisker = ({ value, low, high }) =>
    low !== null && [
      svg("line", { class: "whisker", x1: x(low), x2: x(high ?? value), y1: "50%", y2: "50%" }),
      high === null && svg("line", { class: "whisker endless", x1: x(value), x2: PAST_THE_AXIS, y1: "50%", y2: "50%" }),
      [low, high].map((end) => end !== null && svg("line", { class: "whisker", x1: x(end), x2: x(end), y1: "41%", y2: "59%" })),
    ];
  return svg(
    "svg",
    { class: "range", role: "img", "aria-label": said.join("; ") },
    svg("title", {}, said.join("\n")),
    scale.ticks.map((tick) => svg("line", { class: "grid", x1: x(tick), x2: x(tick), y1: 0, y2: "100%" })),
    to > from &&
      svg("rect", { class: "band", x: x(from), width: percent(scale.at(to) - scale.at(from)), y: "29%", height: "42%", rx: 4 }),
    estimates.map(whisker),
    centre !== null && svg("circle", { class: dotClass(table, chart, row), cx: x(centre), cy: "50%", r: 4 }),
  );
}

/** One cell over the periods. A point is {period, table, row}, and has no row where the cell was not published.
 * The line is not drawn across a gap, or across a change in what the cell's code means. */
function trendChart(points, chart, width) {
  const [height, left, top, bottom] = [190, 52, 10, 26];
  const shown = points.filter((point) => point.row !== undefined && point.table.value(chart.centre, point.row) !== null);
  const scale = axis(shown.flatMap(({ table, row }) => extent(table, chart, row)), 4);
  const x = (point) => left + ((points.indexOf(point) + 0.5) / points.length) * (width - left);
  const y = (value) => height - bottom - scale.at(value) * (height - top - bottom);
  const runs = [];
  for (const point of shown) {
    const broken = point.table.flags(chart.centre, point.row).some((flag) => flag.name === "break");
    if (runs.length && !broken && runs.at(-1).at(-1) === points[points.indexOf(point) - 1]) runs.at(-1).push(point);
    else runs.push([point]);
  }
  const along = (run, name) =>
    run.map((at) => `${x(at)},${y(at.table.value(name, at.row) ?? at.table.value(chart.centre, at.row))}`);
  const every = Math.ceil((points.length * 62) / (width - left));
  return svg(
    "svg",
    { class: "trend", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "The trend, as in the table beside it" },
    scale.ticks.map((tick) => [
      svg("line", { class: "grid", x1: left, x2: width, y1: y(tick), y2: y(tick) }),
      svg("text", { x: left - 8, y: y(tick) + 4, "text-anchor": "end" }, SHORT.format(tick)),
    ]),
    runs.map((run) => [
      svg("polygon", { class: "band", points: [...along(run, chart.all[0]), ...along(run, chart.all.at(-1)).reverse()].join(" ") }),
      svg("polyline", { class: "course", points: along(run, chart.centre).join(" ") }),
    ]),
    shown.map((point) => {
      const { value, low, high } = point.table.estimate(chart.centre, point.row);
      return [
        svg("line", { class: "whisker", x1: x(point), x2: x(point), y1: y(low ?? value), y2: y(high ?? value) }),
        low !== null && high === null && svg("line", { class: "whisker endless", x1: x(point), x2: x(point), y1: y(value), y2: 0 }),
        svg("circle", { class: dotClass(point.table, chart, point.row), cx: x(point), cy: y(value), r: 4 }),
      ];
    }),
    points.map(
      (point, place) =>
        place % every === 0 && svg("text", { x: x(point), y: height - 6, "text-anchor": "middle" }, point.period),
    ),
  );
}
