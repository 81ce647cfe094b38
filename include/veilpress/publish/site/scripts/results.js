// From the groups that a reader wants to the cells that are published. `about` is the table's entry in the guide.

const MOST_CELLS = 20_000;

/** Each way to take one item from each list, up to a limit. The first items come first. */
const combinations = (lists) =>
  lists.reduce((made, list) => {
    const kept = made.slice(0, Math.ceil(MOST_CELLS / (list.length || 1)));
    return kept.flatMap((start) => list.map((item) => [...start, item]));
  }, [[]]);

/** Without roll-ups a parent or a total has no row, and stands for its codes. */
function withRows(about, axis, group) {
  const codes = group.level > about.top_levels[axis] ? about.dimensions[axis].within(group) : [];
  return codes.length ? codes : [group];
}

/** `matches` are the cells that fit and have a row, best first, and `absent` those that have none. `isMissed` says that
 * what was asked for is absent, and `wider` then has the cells that hold it. A dimension that is not named is taken whole. */
async function resultsOf(about, table, figure, wanted) {
  const choices = about.dimensions.map((dimension, axis) =>
    (wanted[axis].length ? wanted[axis] : [{ group: dimension.total, score: 0, isWhole: true }]).flatMap((match) =>
      withRows(about, axis, match.group).map((group) => ({ ...match, group, isWhole: match.isWhole && group === match.group })),
    ),
  );
  await table.hold(choices.map((matches) => matches.map(({ group }) => group)));
  const ranked = combinations(choices).map((matches) => {
    const cell = matches.map(({ group }) => group);
    const row = table.row(cell);
    const { value, low, high } = table.estimate(figure.column, row);
    // Of cells that fit as well, the surest is likely to be the largest.
    const doubt = value === null ? Number.MAX_VALUE : ((high ?? 2 * value - low) - low) / (Math.abs(value) || 1);
    return { cell, row, doubt, score: matches.reduce((sum, { score }) => sum + score, 0), isWhole: matches.every((each) => each.isWhole) };
  });
  ranked.sort((a, b) => b.score - a.score || a.doubt - b.doubt);
  const [matches, absent] = [true, false].map((has) => ranked.filter(({ row }) => (row !== undefined) === has));
  const isMissed = !matches.length || Boolean(absent[0]?.isWhole && absent[0].score > matches[0].score);
  return {
    matches: matches.map(({ cell }) => cell),
    absent: absent.map(({ cell }) => cell),
    isMissed,
    wider: isMissed ? await widerCells(table, absent[0].cell) : [],
  };
}

/** The published cells that hold one which is not, nearest first. */
async function widerCells(table, cell) {
  await table.hold(cell.map(lineage));
  // Earlier dimensions are given up last: a job elsewhere says more than other jobs in the same place.
  const width = (each) => each.reduce((sum, { level }) => sum * 10 + level, 0);
  return combinations(cell.map(lineage)).filter((each) => table.row(each) !== undefined).sort((a, b) => width(a) - width(b));
}

/** {cells, absent}: those that differ from a cell in one dimension alone, at the finest level that has any rows.
 * A parent is compared with what it holds. */
async function cellsAlong(about, table, cell, axis) {
  const dimension = about.dimensions[axis];
  const outer = cell[axis].level ? cell[axis] : dimension.total;
  await table.hold(cell.map((group, own) => (own === axis ? dimension.sorted : [group])));
  for (let level = 0; level < outer.level; level += 1) {
    const all = dimension.within(outer, level).map((group) => cell.with(axis, group));
    const cells = all.filter((each) => table.row(each) !== undefined);
    if (cells.length) return { cells, absent: all.length - cells.length };
  }
  return { cells: [], absent: dimension.within(outer).length };
}
