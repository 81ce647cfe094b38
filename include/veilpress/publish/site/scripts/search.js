// What a query asks for: a table, a figure, and groups of its dimensions. It looks at code lists, never at rows.

const MOST_TERMS = 20;
const AS_TYPED = 0.25; // "nurses" puts "Registered Nurses" before "Nurse Midwives".

class Search {
  constructor(guide) {
    this.guide = guide;
    this.known = new Map();
    const learn = (text) => {
      const words = wordsOf(text);
      for (const { stem, word } of words) if (!this.known.has(stem)) this.known.set(stem, word);
      return words;
    };
    this.context = learn(guide.title);
    for (const dimension of guide.dimensions) {
      dimension.words = learn(dimension.levels.map(({ title }) => title).join(" "));
      for (const group of dimension.sorted.slice(1)) group.names = [...new Set([group.label, group.code])].map(learn);
    }
    for (const table of guide.tables) {
      table.words = learn(`${table.title} ${table.name}`);
      for (const figure of table.figures) figure.words = learn(`${figure.title} ${figure.keywords}`);
    }
  }

  terms(query) {
    return termsOf(query, this.known).slice(0, MOST_TERMS);
  }

  /** The reading that accounts for most words. Among equals it is that of the `preferred` table, or of the first. */
  best(query, preferred) {
    const terms = this.terms(query);
    const tables = present([preferred, this.guide.tables]);
    return tables.map((table) => this.read(terms, table)).reduce((a, b) => (b.used > a.used ? b : a));
  }

  /** `wanted` has, for each dimension, its matches as {group, score, isWhole}, best first, or none if it is not named. */
  read(terms, table) {
    const about = [table.words, table.dimensions.map(({ words }) => words), table.figures.map(({ words }) => words)].flat(2);
    const general = found(terms, about);
    const wanted = table.dimensions.map(() => []);
    let left = terms;
    table.dimensions.forEach((dimension, axis) => {
      const number = numberAfter(dimension.words, terms);
      const group = number && bandOf(dimension, Number(number.word));
      if (!group) return;
      wanted[axis] = [{ group, terms: [number], isWhole: true, score: 1 }];
      left = left.filter((term) => term !== number);
    });
    for (let next; (next = bestGroups(table, left, general, wanted)); ) {
      wanted[next.axis] = wanted[next.axis].concat(next.matches.filter((match) => match.isWhole || !wanted[next.axis].length));
      left = left.filter((term) => !next.terms.includes(term));
    }
    const count = (each) => found(left, each.words).length;
    const [figure] = table.figures.filter(count).sort((a, b) => count(b) - count(a) || a.rank - b.rank);
    const understood = found(left, [figure?.words ?? [], table.words, table.dimensions.map(({ words }) => words)].flat(2));
    const unused = left.filter((term) => !understood.includes(term));
    const ignored = unused.filter((term) => !general.includes(term) && !found([term], this.context).length);
    const by = table.dimensions.find((dimension, axis) => !wanted[axis].length && count(dimension));
    return { table, figure, by, wanted, terms, ignored, used: terms.length - unused.length };
  }
}

const found = (terms, words) => terms.filter((term) => words.some(({ stem }) => term.stems.has(stem)));

/** The 75 of "aged 75". Two numbers, as in "age 70-80", are a label's. */
function numberAfter(words, terms) {
  const isNumber = (term) => /^\d+$/.test(term?.word);
  return terms.find((term, place) => place > 0 && found([terms[place - 1]], words).length && isNumber(term) && !isNumber(terms[place + 1]));
}

/** The words that name a period, with those that are enough to name it first: [["2024q1", "2024", "q1"], ["quarter", "1"]]. */
function periodWords(period) {
  const [, year, kind, part] = period.match(/^(\d+)(?:([Q-])(\d+))?$/);
  if (kind === "Q") return [[`${year}q${part}`, year, `q${part}`], ["quarter", part]];
  const month = kind && new Date(year, part - 1).toLocaleString("en", { month: "long" }).toLowerCase();
  return kind ? [[year, month], [part]] : [[year], []];
}

/** The release that words which fit no group ask for, as {period, ignored}. Among equals it is this one, or the latest. */
function periodAsked(ignored, catalogue) {
  const own = { period: PAGE.release.split("/")[2], path: PAGE.release };
  const among = (words) => ignored.filter(({ word }) => words.includes(word));
  const [best] = [own, ...standingReleases(catalogue, productOf(own.path)).reverse()]
    .map((period) => ({ period, words: periodWords(period.period) }))
    .filter(({ words: [enough] }) => among(enough).length)
    .map(({ period, words }) => ({ period, terms: among(words.flat()) }))
    .sort((a, b) => b.terms.length - a.terms.length);
  return best && { period: best.period, ignored: ignored.filter((term) => !best.terms.includes(term)) };
}

/** How a group's label, or else its code, fits the terms. The score is the share of its words that were asked for. */
function fit(group, terms) {
  const fits = group.names.map((words) => {
    const hits = found(terms, words);
    const share = words.filter((word) => found(hits, [word]).length).length / (words.length || 1);
    const asTyped = hits.every((term) => words.some(({ word }) => word === term.word));
    return { group, terms: hits, isWhole: share === 1, score: share + AS_TYPED * asTyped };
  });
  return fits.reduce((a, b) => (b.terms.length > a.terms.length ? b : a));
}

/** The groups of one dimension that share most of the terms: {axis, terms, matches}, or undefined if none has any.
 * A part of a label does not count if it is only `general` words, such as "pay", or if the dimension is already named. */
function bestGroups(table, terms, general, wanted) {
  const options = new Map();
  table.dimensions.forEach((dimension, axis) => {
    for (const match of terms.length ? dimension.sorted.slice(1).map((group) => fit(group, terms)) : []) {
      if (!match.terms.length) continue;
      const key = `${axis} ${match.terms.map((term) => term.stem)}`;
      if (!options.has(key)) options.set(key, { axis, terms: match.terms, matches: [] });
      options.get(key).matches.push(match);
    }
  });
  const isWhole = ({ matches }) => matches.some((match) => match.isWhole);
  const counts = (option) => isWhole(option) || (!wanted[option.axis].length && option.terms.some((term) => !general.includes(term)));
  const better = (a, b) => b.terms.length - a.terms.length || isWhole(b) - isWhole(a) || a.matches.length - b.matches.length;
  const [best] = [...options.values()].filter(counts).sort(better);
  best?.matches.sort((a, b) => b.score - a.score);
  return best;
}
