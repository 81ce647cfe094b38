// The lists. Each always shows what the page shows, whether the reader chose it, searched for it or came back to it.

const MOST_OPTIONS = 2_000;

/** Options are [value, text], or [title, options] for a group of them. They are built only when `key` changes. */
function setList(select, key, options, value) {
  const option = ([first, second]) => (Array.isArray(second) ? html("optgroup", { label: first }, second.map(option)) : new Option(second, first));
  if (select.dataset.key !== key) select.replaceChildren(...options().map(option));
  select.dataset.key = key;
  select.value = value;
  select.closest("label").hidden = select.options.length < 2;
}

function showControls({ guide, about, figure, cell, state, go }) {
  setList(byId("table"), "tables", () => guide.tables.map(({ name, title }) => [name, title]), about.name);
  setList(byId("figure"), about.name, () => about.figures.map(({ column, title }) => [column, title]), figure?.column);
  byId("search").placeholder = searchHint(about);
  const filters = byId("filters");
  if (filters.dataset.key !== about.name) {
    const choose = ({ name }) => ({ target }) => {
      const now = readAddress();
      go({ chosen: now.chosen.set(name, target.value), q: filters.dataset.isVain ? "" : now.q });
    };
    filters.replaceChildren(...about.dimensions.map((each) => html("label", {}, each.title, html("select", { onchange: choose(each) }))));
    filters.dataset.key = about.name;
  }
  filters.dataset.isVain = cell ? "" : state.q; // A search that matches nothing gives way to a choice.
  about.dimensions.forEach((dimension, axis) => {
    const own = cell?.[axis] ?? dimension.total;
    const isLong = dimension.sorted.length > MOST_OPTIONS;
    const groups = isLong ? lineage(own).reverse() : dimension.sorted;
    setList(filters.children[axis].lastChild, isLong ? own.id : "all", () => groupOptions(dimension, groups), own.id);
  });
  byId("choices").hidden = !byId("choices").querySelector("label:not([hidden])");
}

/** What can be searched for: "Occupation, state". */
const searchHint = ({ dimensions }) => dimensions.map(({ title }) => title).join(", ") || "Any word";

function groupOptions({ levels }, groups) {
  const at = (level) => groups.filter((group) => group.level === level).map(({ id, label }) => [id, label]);
  return [["", "All"], ...(levels.length === 1 ? at(0) : levels.map(({ title }, level) => [title, at(level)]))];
}

function showListControls({ about }, list) {
  const ways = [...(list.hasMatches ? [[MATCHES, "Search results"]] : []), ...about.dimensions.map(({ name, title }) => [name, title])];
  setList(byId("by"), `${about.name} ${list.hasMatches}`, () => ways, list.by);
  setList(byId("order"), "orders", () => Object.entries(ORDERS), list.order);
}
