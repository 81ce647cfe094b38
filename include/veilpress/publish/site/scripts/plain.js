// A table that has no estimates for groups, such as synthetic rows: its rows as they are, narrowed by the search.

function showPlain({ guide, table, state }, terms, limit = 2 * FIRST_ROWS) {
  const columns = [...table.columns.values()];
  const textOf = (column, row) => {
    const value = column.values[row];
    return value === null ? "" : column.type === "number" ? plainNumber(value) : ((column.named ??= new Map(column.labels)).get(value) ?? String(value));
  };
  table.words ??= Array.from({ length: table.length }, (_, row) => wordsOf(columns.map((column) => textOf(column, row)).join(" ")));
  const has = (row, term) => table.words[row].some(({ stem }) => stem === term.stem);
  const rows = [...table.words.keys()].filter((row) => terms.every((term) => has(row, term)));
  const side = (column) => ["number", "integer"].includes(column.type) && "number";
  const head = html("tr", {}, columns.map((column) => html("th", { scope: "col", class: side(column), title: column.description }, column.name)));
  const line = (row) => html("tr", {}, columns.map((column) => html("td", { class: side(column) }, textOf(column, row))));
  const more = () => {
    showPlain({ guide, table, state }, terms, limit + MORE_ROWS);
    byId("answer").querySelector(".scroll").focus({ preventScroll: true });
  };
  const rest = table.length < table.published && ` The downloads have all ${whole(table.published)}.`;
  fill(
    "answer",
    html("h2", {}, guide.table(state.table).title),
    html("p", { class: "quiet" }, table.published ? `${whole(rows.length)} of ${whole(table.length)} rows.` : "This table has no rows.", rest),
    rows.length > 0 && scrolling("Rows", html("table", { class: "plain" }, html("thead", {}, head), html("tbody", {}, rows.slice(0, limit).map(line)))),
    rows.length > limit && html("button", { type: "button", class: "more", onclick: more }, "Show more"),
  );
}
