// What all charts share.

/** A linear axis with round ticks that takes in all the values. `at` gives a position from 0 to 1. */
function axisFor(values, mostSteps) {
  const known = values.filter((value) => value !== null);
  let [low, high] = known.length ? [known.reduce((a, b) => Math.min(a, b)), known.reduce((a, b) => Math.max(a, b))] : [0, 1];
  if (low === high) [low, high] = [low - Math.abs(low) / 10, high + (Math.abs(high) / 10 || 1)];
  const power = 10 ** Math.floor(Math.log10((high - low) / mostSteps));
  const step = [1, 2, 5, 10].map((times) => times * power).find((size) => (high - low) / size <= mostSteps) ?? 10 * power;
  const [first, last] = [Math.floor(low / step), Math.ceil(high / step)];
  return {
    ticks: Array.from({ length: last - first + 1 }, (_, place) => (first + place) * step),
    at: (value) => (value / step - first) / (last - first),
  };
}

/** What an axis must take in. An interval with no upper end gets room in which to be seen running on. */
const reach = ({ value, low, high }) => [value, low, high ?? (value === null || low === null ? null : 2 * value - low)];
const percentage = (share) => `${(100 * share).toFixed(2)}%`;
const dotClass = ({ flags }) => (flags.length ? "dot flagged" : "dot");
const keyItem = (kind, text) => html("span", {}, html("i", { class: kind }), text);

/** A chart with values up its left side. `y` gives a value's place in pixels, and `frame` draws the chart round its marks. */
function uprightChart(figure, values, width) {
  const [height, left, top, bottom] = [220, 50, 10, 26];
  const axis = axisFor(values, 4);
  const y = (value) => height - bottom - axis.at(value) * (height - top - bottom);
  const grid = axis.ticks.map((tick) => [
    svg("line", { class: "grid", x1: left, x2: width, y1: y(tick), y2: y(tick) }),
    svg("text", { x: left - 8, y: y(tick) + 4, "text-anchor": "end" }, tickText(figure, tick)),
  ]);
  return {
    y,
    x: (share) => left + share * (width - left - 14),
    label: (x, text) => svg("text", { x, y: height - 6, "text-anchor": "middle" }, text),
    whisker: (x, { value, low, high }) => [
      svg("line", { class: "whisker", x1: x, x2: x, y1: y(low ?? value), y2: y(high ?? value) }),
      low !== null && high === null && svg("line", { class: "whisker endless", x1: x, x2: x, y1: y(value), y2: 0 }),
    ],
    frame: (kind, said, ...marks) => svg("svg", { class: kind, viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": said }, grid, marks),
  };
}

/** In pixels, inside a card that is on show. */
const chartWidth = (id) => Math.max(260, Math.min(720, byId(id).clientWidth - 2 * parseFloat(getComputedStyle(byId(id)).paddingLeft)));
