// A dimension's whole public code list, whether or not a group has figures.

const alphabetical = new Intl.Collator("en", { numeric: true }).compare;

/** A group is a code (level 0), a parent of codes, or the total, which has the highest level and the id "". */
class Dimension {
  constructor({ levels, ordered, map }) {
    const [{ column: name, title, codes }] = levels;
    Object.assign(this, { name, title, levels, ordered, map, hasNamesakes: new Set(codes).size < codes.length });
    this.total = { id: "", level: levels.length, label: "All", name: `${title}: all` };
    this.groups = new Map([["", this.total]]);
    codes.forEach((_, place) => {
      const path = levels.map((level) => level.codes[place]);
      let parent = this.total;
      for (let level = levels.length - 1; level >= 0; level -= 1) {
        const id = this.idOf(path.map((code, own) => (own < level ? null : code)));
        if (!this.groups.has(id)) this.groups.set(id, { id, level, code: path[level], parent, ...named(levels[level], place, level) });
        parent = this.groups.get(id);
      }
    });
    const inOrder = (a, b) => b.level - a.level || (ordered ? 0 : alphabetical(a.label, b.label));
    this.sorted = [...this.groups.values()].sort(inOrder);
  }

  /** From a row's keys, finest first. Parents of one name under different grandparents are different groups. */
  idOf(keys) {
    const level = keys.findIndex((code) => code !== null);
    if (level < 0 || (level === 0 && !this.hasNamesakes)) return keys[0] ?? "";
    return `${this.levels[level].column}:${keys.slice(level).join("/")}`;
  }

  /** The groups of a level that lie in another, or are it. */
  within(outer, level = 0) {
    return this.sorted.filter((group) => group.level === level && lineage(group).includes(outer));
  }
}

/** A `label` stands in a list under its title, and a `name` alone: "Texas", but "Age: 65-79" and "Region: South". */
function named({ title, codes, labels }, place, level) {
  const text = labels?.[place] ?? codes[place];
  const isWord = /\p{L}{3}/u.test(text);
  const label = isWord ? text.replace(/^\p{Ll}/u, (first) => first.toUpperCase()) : text;
  const isClear = isWord && level === 0 && !/^(other|unknown|yes|true|false|none)$|\d/i.test(text);
  return { label, name: isClear ? label : `${title}: ${label}` };
}

/** The group whose label is a band that holds the number, such as "65-79", "[70-80)", "80+" or "Under 50". */
function bandOf(dimension, number) {
  const bands = dimension.within(dimension.total).flatMap((group) => {
    const label = group.label.replace(/(?<=\d),(?=\d{3})/g, "").toLowerCase();
    const [, low, high, end] = label.match(/^\[?([\d.]+) ?(?:-|–|to) ?([\d.]+)(\)?)$/) ?? label.match(/^([\d.]+)(?:\+| (?:and|or) (?:over|more))$/) ?? [];
    const [, under] = label.match(/^(?:under |< ?)([\d.]+)$/) ?? [];
    const holds = under ? number < under : low <= number && (!high || (end ? number < high : number <= high));
    return holds ? [{ group, low: Number(low ?? -Infinity) }] : [];
  });
  return bands.sort((a, b) => b.low - a.low)[0]?.group; // 70 is in "70-80" rather than in "60-70".
}

/** A group, and each that holds it. */
const lineage = (group) => (group ? [group, ...lineage(group.parent)] : []);

/** A cell is a group of each of a table's dimensions. */
const cellKey = (ids) => JSON.stringify(ids);
const keyOf = (cell) => cellKey(cell.map((group) => group.id));
const isTotal = (cell) => cell.some(({ level }) => level > 0);
/** A figure or a histogram in the words that are true of this cell. A total can count the same unit several times. */
const wordedFor = (cell, figure) => (figure.as_total && isTotal(cell) ? { ...figure, ...figure.as_total } : figure);
const distinct = (cells) => [...new Map(cells.map((cell) => [keyOf(cell), cell])).values()];
const cellName = (cell) => cell.filter((group) => group.parent).map((group) => group.name).join(" · ") || "All groups together";
