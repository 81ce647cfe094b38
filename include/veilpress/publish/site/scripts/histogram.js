// How a group's values are spread over the bins.

const EDGE_LABEL_WIDTH = 44;

function showHistograms(view) {
  const { about, table, figure, cell } = view;
  const own = about.histograms.filter(({ measure }) => !figure.measure || measure === figure.measure);
  byId("histograms").hidden = !own.length;
  fill("histograms", own.map((histogram) => histogramOf(view, wordedFor(cell, histogram), table.row(cell), chartWidth("histograms"))));
}

function histogramOf({ guide, table }, { title, edges, bins, counted, axis_title, percent }, row, width) {
  const estimates = bins.map((bin) => table.estimate(bin.column, row));
  const chart = uprightChart(bins[0], [0, ...estimates.flatMap(reach)], width);
  const x = (place) => chart.x(place / bins.length);
  const every = Math.ceil(EDGE_LABEL_WIDTH / (x(1) - x(0)));
  const widths = new Set(bins.map((_, place) => Number((edges[place + 1] - edges[place]).toPrecision(6))));
  const isByWholeNumber = widths.delete(0) && widths.size === 1 && widths.has(1); // The last bin is the upper bound alone.
  const bar = (estimate, place) => {
    if (estimate.value === null) return svg("text", { x: x(place + 0.5), y: chart.y(0) - 6, "text-anchor": "middle" }, "?");
    const [top, bottom] = [chart.y(Math.max(estimate.value, 0)), chart.y(Math.min(estimate.value, 0))];
    const said = `${bins[place].title}: ${written(bins[place], estimate.value)} (likely ${intervalText(bins[place], estimate)})`;
    return [
      svg("rect", { class: estimate.flags.length ? "bar flagged" : "bar", x: x(place), width: x(1) - x(0), y: top, height: bottom - top }, svg("title", {}, said)),
      chart.whisker(x(place + 0.5), estimate),
    ];
  };
  // The last bin also holds all that is beyond it, so its upper edge is not named.
  const edgeLabel = (edge, place) => chart.label(x(place + isByWholeNumber / 2), tickText({ percent }, edge) + (place === bins.length - 1 ? "+" : ""));
  const edgeLabels = edges.slice(0, -1).map((edge, place) => (bins.length - 1 - place) % every === 0 && edgeLabel(edge, place));
  const flags = estimates.flatMap((estimate) => estimate.flags);
  return [
    html("h2", {}, title),
    html("p", { class: "legend" }, keyItem("is-bar", counted), flags.length > 0 && keyItem("is-band", "With a caution"), keyItem("is-whisker", "Margin of error")),
    chart.frame("histogram", `${title}. The numbers are under “All figures of this group”.`, estimates.map(bar), edgeLabels),
    html("p", { class: "quiet small centred" }, axis_title, widths.size > 1 && ". The bands are not equally wide.", estimates.some(({ value }) => value === null) && " ?: too uncertain to publish."),
    guide.flagKey(flags),
  ];
}
