// What a release holds, without its figures: each table's dimensions and the words for its columns.

class Guide {
  constructor({ dimensions, tables, ...rest }) {
    Object.assign(this, rest);
    const made = new Map(Object.entries(dimensions).map(([key, each]) => [key, new Dimension(each)]));
    this.tables = tables.map((table) => ({ ...table, dimensions: table.dimensions.map((key) => made.get(key)) }));
    this.dimensions = [...made.values()];
  }

  table(name) {
    return this.tables.find((table) => table.name === name);
  }

  /** A few words to stand beside a figure. */
  cautions(flags) {
    return flags.length > 0 && html("small", { class: "caution" }, flags.map((flag) => this.flags[flag]?.words ?? flag).join(", "));
  }

  /** What these flags mean, each once. */
  flagKey(flags) {
    const known = [...new Set(flags)].map((flag) => this.flags[flag]).filter(Boolean);
    const entry = ({ words, meaning }) => html("div", {}, html("dt", { class: "caution" }, words), html("dd", {}, meaning));
    return known.length > 0 && html("dl", { class: "flags" }, known.map(entry));
  }
}
