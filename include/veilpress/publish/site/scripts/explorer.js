// Draws the figures from the address, and nothing else. A control only changes the address.

const TYPING_PAUSE = 120; // Milliseconds. Browsers limit how often a page may change its address.
const SECTIONS = ["histograms", "over-time", "comparison", "details"];

class Explorer {
  constructor(guide) {
    Object.assign(this, { guide, search: new Search(guide), turn: 0 });
    const on = (id, change) => byId(id).addEventListener("change", ({ target }) => this.go(change(target.value)));
    on("table", (table) => ({ table, figure: "", by: "", beside: [] }));
    on("figure", (figure) => ({ figure }));
    on("by", (by) => ({ by, order: "" }));
    on("order", (order) => ({ order }));
    byId("show-trend").addEventListener("click", () => this.go({ trend: readAddress().trend ? "" : "open" }));
    byId("search").addEventListener("input", () => {
      clearTimeout(this.pause);
      this.pause = setTimeout(() => this.ask(), TYPING_PAUSE);
    });
    byId("asking").addEventListener("submit", (event) => {
      event.preventDefault();
      this.ask().then(() => byId("answer").focus()); // That puts a phone's keyboard away.
      this.isTyping = false;
    });
    addEventListener("popstate", () => {
      clearTimeout(this.pause);
      this.isTyping = false;
      this.show();
    });
  }

  /** A new search starts afresh. All its keystrokes are one step in the browser's history. */
  ask() {
    const [q, before] = [byId("search").value, readAddress()];
    clearTimeout(this.pause);
    if (q === before.q) return this.show();
    const { table, figure } = this.search.best(q, this.about);
    const kept = !figure && table === this.about ? before.figure : "";
    return this.go({ q, table: table.name, figure: kept, chosen: new Map(), by: "", order: "", beside: [] }, true);
  }

  go(changes, isTyping = false) {
    clearTimeout(this.pause);
    writeAddress({ ...readAddress(), table: this.about.name, ...changes }, { replace: isTyping && this.isTyping });
    this.isTyping = isTyping;
    return this.show();
  }

  async show() {
    const turn = (this.turn += 1);
    const state = readAddress();
    this.about = this.guide.table(state.table) ?? this.search.best(state.q).table;
    if (byId("search").value !== state.q) byId("search").value = state.q;
    keepViewInLinks();
    byId("figures").setAttribute("aria-busy", true);
    try {
      const draw = await this.prepare({ ...state, table: this.about.name });
      if (turn === this.turn) draw();
    } catch (error) {
      if (turn === this.turn) this.clear("These figures cannot be loaded. Check your connection and try again, or use the downloads below.");
      throw error;
    } finally {
      if (turn === this.turn) byId("figures").removeAttribute("aria-busy");
    }
  }

  clear(message) {
    for (const id of SECTIONS) byId(id).hidden = true;
    fill("reading");
    fill("answer", message && html("p", {}, message));
  }

  /** Load all that a state needs, and give the function that draws it at once, so that no two states are ever mixed. */
  async prepare(state) {
    const { guide, about, search, catalogue = [] } = this;
    const table = await Table.load(PAGE.release, about.name, about.dimensions);
    if (!table) throw new Error(`${about.name} cannot be loaded`);
    const reading = search.read(search.terms(state.q), about);
    const figure = about.figures.find(({ column }) => column === state.figure) ?? reading.figure ?? about.figures[0];
    const view = { guide, catalogue, about, table, figure, state, go: (changes) => this.go(changes), open: (cell) => this.open(cell) };
    const drawing = (draw) => () => {
      const focused = document.activeElement.id;
      this.clear();
      showControls(view);
      draw();
      if (focused) byId(focused)?.focus({ preventScroll: true }); // A part loses the focus while it is empty.
    };
    if (!figure) return drawing(() => showPlain(view, reading.ignored));
    Object.assign(reading, periodAsked(reading.ignored, catalogue));
    const isVain = (each) => each.terms.length > 0 && each.ignored.length === each.terms.length;
    if (isVain(reading) && isVain(search.best(state.q))) return drawing(() => showNoMatch(view, state.q));

    const wanted = about.dimensions.map((dimension, axis) => {
      const group = dimension.groups.get(state.chosen.get(dimension.name));
      return group ? [{ group, score: 1, isWhole: true }] : reading.wanted[axis];
    });
    const results = await resultsOf(about, table, figure, wanted);
    view.cell = results.isMissed ? results.absent[0] : results.matches[0];
    view.figure = wordedFor(view.cell, figure);
    const list = await listFor(view, results, reading);
    const releases = trendReleases(view);
    const isTrendOpen = Boolean(state.trend) && releases.length > 1;
    const [map, trend] = await Promise.all([list && mapOf(view, list), isTrendOpen && loadTrend(view, releases)]);
    return drawing(() => {
      showReading(view, reading);
      byId("comparison").hidden = !list;
      byId("over-time").hidden = releases.length < 2;
      byId("show-trend").setAttribute("aria-expanded", isTrendOpen);
      byId("details").hidden = results.isMissed;
      if (results.isMissed) showAbsent(view, results);
      else for (const show of [showAnswer, showAllFigures, showHistograms]) show(view);
      fill("trend", trend && trendOf(view, trend, list?.cells ?? []));
      fill("map", map);
      if (list) for (const show of [showListControls, showComparison]) show(view, list);
    });
  }

  async open(cell) {
    await this.go({ chosen: new Map(this.about.dimensions.map(({ name }, axis) => [name, cell[axis].id])) });
    moveTo("answer");
  }
}
