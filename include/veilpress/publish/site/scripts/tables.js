// One table of one release, held by column. A row is its position. A large table's finer rows come in parts, on demand.

class Table {
  /** `dimensions` are those of the release on show, by which the cells of any other are found too. */
  static async load(release, name, dimensions) {
    const content = await load(release, `site/${name}.js`);
    return content && (content.table ??= new Table(release, content, dimensions));
  }

  constructor(release, { rows, on_page, keys, columns, parts }, dimensions) {
    Object.assign(this, { release, keys, parts, dimensions, published: rows, length: 0, rowOf: new Map() });
    this.columns = new Map(columns.map((column) => [column.name, { ...column, values: [], flags: [] }]));
    this.isCut = (on_page ?? columns[0]?.values.length ?? 0) < rows;
    this.append(columns);
  }

  append(columns) {
    for (const { name, values, flags } of columns) {
      const own = this.columns.get(name);
      Object.assign(own, { values: own.values.concat(values), flags: own.flags.concat(flags ?? []) });
    }
    for (const end = this.length + (columns[0]?.values.length ?? 0); this.length < end; this.length += 1) {
      const idIn = (dimension) => dimension.idOf(dimension.levels.map(({ column }) => this.value(column, this.length)));
      if (this.dimensions.length) this.rowOf.set(cellKey(this.dimensions.map(idIn)), this.length);
    }
    if (!this.keys.length && this.length) this.rowOf.set(cellKey([]), 0);
  }

  /** Load the parts that could hold any cell made of these groups, which are listed by dimension. */
  async hold(groups) {
    if (!this.parts) return;
    const keysOf = (own, axis) => own.reduce((most, { level }) => Math.max(most, this.dimensions[axis].total.level - level), 0);
    if (groups.map(keysOf).reduce((a, b) => a + b) < this.parts.fewest_keys) return;
    const axis = this.dimensions.findIndex((dimension) => dimension.name === this.parts.by);
    const codes = new Set(groups[axis]?.map((group) => (group.level ? null : group.code)));
    const needed = this.parts.files.filter((part) => axis < 0 || part.codes.some((code) => codes.has(code)));
    await Promise.all(
      needed.map(async (part) => {
        const content = await load(this.release, part.name);
        if (!content) throw new Error(`${part.name} cannot be loaded`);
        if (!part.isHeld) this.append(content.columns);
        part.isHeld = true;
      }),
    );
  }

  /** Undefined if the cell has no row. */
  row(cell) {
    return this.rowOf.get(keyOf(cell));
  }

  value(name, row) {
    return this.columns.get(name)?.values[row] ?? null;
  }

  /** A figure with its interval and the names of its flags. All is null or empty where there is none. */
  estimate(name, row) {
    const [value, low, high] = ["", "_low", "_high"].map((end) => this.value(name + end, row));
    return { value, low, high, flags: this.columns.get(name)?.flags[row]?.split(" ").filter(Boolean) ?? [] };
  }
}
