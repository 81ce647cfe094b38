
const STEP = 25;
const MOST_OPTIONS = 500;
const PLAIN = "plain";

/** The search, the filters and the rows of one table. Only the rows on show are ever in the document. */
class Explorer {
  constructor(name, table) {
    Object.assign(this, { name, table, chosen: new Map(), direction: 0, charts: table.charts() });
    this.view = this.charts[0] ?? PLAIN;
    const names = table.keys.map((key) => spaced(key.name));
    byId("search").placeholder = names.length ? capitalised(names.join(", ")) : "Any value";
    byId("search").oninput = () => this.select();
    byId("more").onclick = () => this.more();
    byId("filters").replaceChildren(...table.keys.flatMap((key) => this.filter(key)));
    byId("views").replaceChildren(...this.views());
    this.select();
  }

  filter(key) {
    const values = [...new Set(key.values)];
    if (values.length < 2 || values.length > MOST_OPTIONS) return [];
    values.sort((a, b) => (b === null) - (a === null));
    const text = (value) => (value === null ? "All together" : (key.labels.get(value) ?? String(value)));
    const onchange = ({ target }) => {
      if (target.selectedIndex) this.chosen.set(key, values[target.selectedIndex - 1]);
      else this.chosen.delete(key);
      this.select();
    };
    const options = ["Any", ...values.map(text)].map((each) => html("option", {}, each));
    return [html("label", {}, capitalised(key.name), html("select", { onchange }, options))];
  }

  views() {
    if (!this.charts.length) return [];
    const views = [...this.charts, PLAIN];
    const text = (view) => (view === PLAIN ? "All columns" : view.all.length > 1 ? "Range chart" : statisticName(view.centre));
    const choice = (label, texts, take) => {
      const onchange = ({ target }) => {
        take(target.selectedIndex);
        this.select();
      };
      return html("select", { "aria-label": label, onchange }, texts.map((each) => html("option", {}, each)));
    };
    return [
      choice("View", views.map(text), (place) => (this.view = views[place])),
      choice("Order", ["As published", "Highest first", "Lowest first"], (place) => (this.direction = [0, -1, 1][place])),
    ];
  }

  select() {
    const { table, direction } = this;
    this.rows = table.matching(byId("search").value, this.chosen);
    if (direction) {
      const { values } = table.columns.get((this.view === PLAIN ? this.charts[0] : this.view).centre);
      this.rows.sort((a, b) => (values[a] === null) - (values[b] === null) || direction * (values[a] - values[b]));
    }
    this.limit = STEP;
    this.draw();
  }

  /** The focus moves to the first new row, so that someone on a keyboard reads on from there. */
  more() {
    const first = this.limit;
    this.limit += 4 * STEP;
    this.draw();
    const row = byId("rows").querySelectorAll("tbody tr")[first];
    (row.querySelector("button") ?? filled(row, { tabindex: -1 }, [])).focus();
  }

  draw() {
    const { table, view } = this;
    const rows = this.rows.slice(0, this.limit);
    const cut = table.rows.length < table.published;
    byId("count").textContent = [
      table.published ? `${number(this.rows.length)} of ${number(table.rows.length)} rows.` : "This table has no rows.",
      cut ? `The downloads have all ${number(table.published)}.` : "",
      !rows.length && table.keys.length && !cut ? "A group that is too small is not published." : "",
    ].join(" ");
    byId("meaning").textContent = view === PLAIN ? "" : table.columns.get(view.centre).description;
    byId("more").hidden = rows.length === this.rows.length;
    byId("legend").replaceChildren(...(view === PLAIN || !rows.length ? [] : legend(view)));
    byId("rows").replaceChildren(!rows.length ? "" : view === PLAIN ? plainTable(table, rows) : this.chartTable(rows));
    const figures = view === PLAIN ? [...table.columns.keys()] : view.all;
    byId("flags").replaceChildren(flagKey(rows.flatMap((row) => figures.flatMap((name) => table.flags(name, row)))) || "");
  }

  chartTable(rows) {
    const { table, view: chart } = this;
    const scale = axis(rows.flatMap((row) => extent(table, chart, row)), 5);
    const line = (row) => {
      const estimate = table.estimate(chart.centre, row);
      const cell = table.keys.map((key) => table.text(key, row)).filter(Boolean).join(", ") || "all";
      const cautions = chart.all.map((name) => caution(table.flags(name, row), name === chart.centre ? "" : `${name}: `));
      const own = cautions.splice(chart.all.indexOf(chart.centre), 1);
      const beneath = estimate.value === null ? "not published" : interval(estimate);
      const onclick = ({ currentTarget }) => this.toggle(currentTarget, row);
      return html(
        "tr",
        {},
        table.keys.map((key) => keyCell(table, key, row)),
        html("td", { class: "figure number" }, html("strong", {}, number(estimate.value)), html("small", {}, beneath), own, cautions),
        html("td", { class: "drawn" }, rangeChart(table, chart, row, scale)),
        html("td", { class: "action" }, html("button", { type: "button", "aria-expanded": false, "aria-label": `Trend of ${cell}`, onclick }, "Trend")),
      );
    };
    const unseen = (text) => html("span", { class: "unseen" }, text);
    const head = html(
      "tr",
      {},
      table.keys.map((key) => html("th", { scope: "col", class: "key" }, capitalised(key.name))),
      html("th", { scope: "col", class: "figure number" }, statisticName(chart.centre)),
      html("th", { scope: "col", class: "drawn" }, unseen("Chart"), axisLabels(scale)),
      html("th", { scope: "col", class: "action" }, unseen("Trend")),
    );
    return html("table", { class: "cells" }, html("thead", {}, head), html("tbody", {}, rows.map(line)));
  }

  toggle(button, row) {
    const line = button.closest("tr");
    const open = line.classList.toggle("open");
    button.setAttribute("aria-expanded", open);
    if (!open) return line.nextElementSibling.remove();
    const panel = html("div", { class: "panel" }, "Loading…");
    line.after(html("tr", { class: "detail" }, html("td", { colspan: line.children.length }, panel)));
    return showTrend(panel, this.name, this.table, this.view, row);
  }
}

function keyCell(table, key, row) {
  const value = key.values[row];
  if (value === null) return html("td", { class: "key rolled" }, "All");
  return html("td", { class: "key" }, table.text(key, row), key.labels.has(value) && html("small", {}, value));
}

function plainTable(table, rows) {
  const columns = [...table.columns.values()];
  const side = (column) => (isNumeric(column) && !table.keys.includes(column) ? "number" : "");
  const text = (column, row) => (column.type === "number" ? number(column.values[row]) : table.text(column, row));
  const cell = (column, row) =>
    table.keys.includes(column)
      ? keyCell(table, column, row)
      : html("td", { class: side(column) }, text(column, row), caution(table.flags(column.name, row)));
  const heading = (column) => html("th", { scope: "col", class: side(column), title: column.description }, column.name);
  const body = html("tbody", {}, rows.map((row) => html("tr", {}, columns.map((column) => cell(column, row)))));
  const whole = html("table", { class: "plain" }, html("thead", {}, html("tr", {}, columns.map(heading))), body);
  return html("div", { class: "scroll", tabindex: 0, role: "region", "aria-label": "Rows" }, whole);
}

function legend(chart) {
  const item = (kind, text) => html("span", {}, html("i", { class: kind }), text);
  const range = chart.all.length > 1 ? [item("is-band", `${chart.all[0]} to ${chart.all.at(-1)}`)] : [];
  return [item("is-centre", statisticName(chart.centre)), ...range, item("is-whisker", "90% interval")];
}

async function showTable() {
  const { value: name, selectedOptions } = byId("table");
  const table = await Table.load(RELEASE, name);
  if (name !== byId("table").value) return;
  byId("table-title").textContent = selectedOptions[0].text;
  if (table) new Explorer(name, table);
  else byId("rows").replaceChildren(html("p", { class: "notice" }, "This table cannot be loaded. Try the downloads below."));
}

showStanding();
if (byId("table")) {
  byId("table").onchange = showTable;
  showTable();
}
