// Which cells the comparison shows, and in what order. A list is {by, order, title, cells, nameOf, note}.

const MATCHES = "-matches"; // No column has such a name.
const ORDERS = { highest: "Highest first", lowest: "Lowest first", listed: "As listed" };

async function listFor(view, results, reading) {
  const { about, table, cell, state } = view;
  const [heading] = whyAbsent(view);
  const isNamed = reading.wanted.some((matches) => matches.length);
  const hasMatches = isNamed && results.matches.length > (results.isMissed ? 0 : 1);
  const asked = about.dimensions.find(({ name }) => name === state.by) ?? reading.by;
  const common = { hasMatches: hasMatches || results.isMissed, by: MATCHES, order: "listed", nameOf: cellName };
  if (common.hasMatches && (!asked || state.by === MATCHES)) {
    const cells = distinct([...results.matches, ...results.wider]);
    const note = !results.isMissed && results.absent.length > 0 && `${heading}: ${someNames(results.absent)}.`;
    return sorted(view, { ...common, title: results.isMissed ? "The nearest groups that are published" : "Groups that match", cells, note });
  }
  const dimension = asked ?? usualDimension(about, cell);
  if (!dimension) return undefined;
  const axis = about.dimensions.indexOf(dimension);
  const { cells, absent } = await cellsAlong(about, table, cell, axis);
  const fixed = cell.filter((group, own) => own !== axis && group.parent);
  return sorted(view, {
    ...common,
    dimension,
    by: dimension.name,
    order: dimension.ordered ? "listed" : "highest",
    title: fixed.length ? `${cellName(fixed)}, by ${inASentence(dimension.title)}` : `By ${inASentence(dimension.title)}`,
    cells,
    nameOf: (each) => (each[axis].level && each[axis].parent ? each[axis].name : each[axis].label),
    note: absent > 0 && `${heading}: ${whole(absent)} of the ${whole(absent + cells.length)} groups.`,
  });
}

const inASentence = (title) => title.replace(/^\p{Lu}(?=\p{Ll})/u, (first) => first.toLowerCase());

/** The first that the cell does not narrow down, or else one with a map, or else the last. */
const usualDimension = ({ dimensions }, cell) =>
  dimensions.find((_, axis) => cell[axis].level > 0) ?? dimensions.find(({ map }) => map) ?? dimensions.at(-1);

function sorted({ table, figure, state }, list) {
  const order = Object.hasOwn(ORDERS, state.order) ? state.order : list.order;
  if (order === "listed") return { ...list, order };
  const valued = list.cells.map((cell) => ({ cell, value: table.value(figure.column, table.row(cell)) }));
  valued.sort((a, b) => (a.value === null) - (b.value === null) || (order === "lowest" ? 1 : -1) * (a.value - b.value));
  return { ...list, order, cells: valued.map(({ cell }) => cell) };
}
