
/** One table of one release, held by column. A row is its position. */
class Table {
  static async load(release, name) {
    const content = await load(`${release}/site/${name}.js`);
    return content && (content.table ??= new Table(content));
  }

  constructor({ rows, keys, columns, flags = {} }) {
    this.vocabulary = flags;
    this.columns = new Map(columns.map((column) => [column.name, { ...column, labels: new Map(column.labels) }]));
    this.keys = keys.map((name) => this.columns.get(name));
    this.published = rows;
    this.rows = [...(columns[0]?.values.keys() ?? [])];
  }

  value(name, row) {
    return this.columns.get(name)?.values[row] ?? null;
  }

  estimate(name, row) {
    const [value, low, high] = ["", "_low", "_high"].map((end) => this.value(name + end, row));
    return { value, low, high };
  }

  /** The cautions about a figure, each as {name, words, meaning}. A release from before there were any has none. */
  flags(name, row) {
    const names = this.columns.get(name)?.flags?.[row]?.split(" ").filter(Boolean) ?? [];
    return names.map((each) => ({ name: each, words: spaced(each), meaning: "", ...this.vocabulary[each] }));
  }

  /** What can be drawn: all percentiles together as a range, and each other statistic that has an interval. */
  charts() {
    const drawable = (name) => ["", "_low", "_high"].every((end) => isNumeric(this.columns.get(name + end)));
    const names = this.keys.length ? [...this.columns.keys()].filter((n) => drawable(n) && !n.endsWith("_change")) : [];
    const level = (name) => Number(name.slice(1).replace("_", "."));
    const percentiles = names.filter((name) => /^p\d/.test(name) && level(name) >= 0).sort((a, b) => level(a) - level(b));
    const charts = names.filter((name) => !percentiles.includes(name)).map((name) => ({ centre: name, all: [name] }));
    if (!percentiles.length) return charts;
    const centre = percentiles.reduce((a, b) => (Math.abs(level(b) - 50) < Math.abs(level(a) - 50) ? b : a));
    return [{ centre, all: percentiles }, ...charts];
  }

  text(column, row) {
    const value = column.values[row];
    return value === null ? "" : (column.labels.get(value) ?? String(value));
  }

  /** The rows that have every word in a code or a label, and the chosen value in each filtered column. */
  matching(query, chosen) {
    const searched = this.keys.length ? this.keys : [...this.columns.values()];
    this.words ??= this.rows.map((row) =>
      folded(searched.map((column) => `${column.values[row] ?? ""} ${this.text(column, row)}`).join(" ")),
    );
    const words = folded(query).split(/\s+/).filter(Boolean);
    const filters = [...chosen];
    return this.rows.filter(
      (row) =>
        filters.every(([column, value]) => column.values[row] === value) &&
        words.every((word) => this.words[row].includes(word)),
    );
  }

  /** The row that is about the same cell as a row of another release's table, if there is one. */
  sameCell(other, row) {
    if (this.keys.length !== other.keys.length) return undefined;
    return this.rows.find((own) => this.keys.every((key) => key.values[own] === other.value(key.name, row)));
  }
}

const isNumeric = (column) => column?.type === "number" || column?.type === "integer";
const statisticName = (name) => (name === "p50" ? "Median" : /^p\d/.test(name) ? name : capitalised(name));
const inWords = (flags) => flags.map((flag) => flag.words).join(", ");

function interval({ low, high }) {
  if (low === null) return high === null ? "" : `up to ${number(high)}`;
  return high === null ? `${number(low)} or more` : `${number(low)} to ${number(high)}`;
}

const caution = (flags, about = "") => flags.length > 0 && html("small", { class: "caution" }, about + inWords(flags));

/** What these flags mean, each once. */
function flagKey(flags) {
  const distinct = [...new Map(flags.map((flag) => [flag.name, flag])).values()];
  const entry = (flag) => html("div", {}, html("dt", { class: "caution" }, flag.words), html("dd", {}, flag.meaning));
  return distinct.length > 0 && html("dl", { class: "flags", "aria-label": "What the cautions mean" }, distinct.map(entry));
}
