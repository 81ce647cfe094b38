// The compared groups on a map. The table beside it has the same figures, for keyboards and screen readers.

const SHADES = 6;

async function mapOf(view, { dimension, cells }) {
  const map = dimension?.map && (await load(PAGE.release, dimension.map));
  if (!map || !cells.length) return undefined;
  const { about, table, figure } = view;
  const axis = about.dimensions.indexOf(dimension);
  const cellOf = new Map(cells.map((cell) => [cell[axis], cell]));
  const estimateOf = (cell) => table.estimate(figure.column, cell && table.row(cell));
  const { ticks, at } = axisFor(cells.map((cell) => estimateOf(cell).value), SHADES - 1);
  const steps = ticks.length - 1;
  const shade = (step) => `shade-${Math.round((Math.min(step, steps - 1) * (SHADES - 1)) / Math.max(steps - 1, 1))}`;
  const areas = map.shapes.map(([keys, outline]) => {
    const group = dimension.groups.get(dimension.idOf(keys));
    const cell = lineage(group).map((each) => cellOf.get(each)).find(Boolean);
    const estimate = estimateOf(cell);
    const { value, flags } = estimate;
    const cautions = flags.map((flag) => `, ${view.guide.flags[flag].words}`).join("");
    const said = value === null ? "no figure" : `${written(figure, value)} (likely ${intervalText(figure, estimate)}${cautions})`;
    const kind = value === null ? "no-figure" : shade(Math.floor(at(value) * steps + 1e-9));
    const isOwn = group === view.cell[axis];
    const onclick = () => view.open(cell ?? view.cell.with(axis, group));
    return { isOwn, value, path: svg("path", { d: outline, class: isOwn ? `${kind} own` : kind, onclick }, svg("title", {}, `${(cell?.[axis] ?? group).name}: ${said}`)) };
  });
  const band = (low, step) => keyItem(shade(step), `${tickText(figure, low)} to ${tickText(figure, ticks[step + 1])}`);
  return [
    svg(
      "svg",
      { class: "map", viewBox: `0 0 ${map.width} ${map.height}`, role: "img", "aria-label": `Map: ${figure.title}. The table has the same figures.` },
      areas.sort((a, b) => a.isOwn - b.isOwn).map(({ path }) => path),
    ),
    html("p", { class: "legend" }, ticks.slice(0, -1).map(band), areas.some(({ value }) => value === null) && keyItem("no-figure", "No figure")),
    html("p", { class: "quiet small" }, "A difference in shade may be within the margin of error."),
  ];
}
