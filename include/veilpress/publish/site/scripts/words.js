// Text as whole words, in forms that do not depend on case, accents, punctuation or plurals.

const FILLERS = new Set(
  `a about all an and are as at be by can do does each earn earns for from get how i in is it make makes me much my near
  of on or paid per s show than that the their to us versus vs was what where which who with`.split(/\s+/),
);
const SAME_MEANING = new Map(
  Object.entries({
    female: "woman women", male: "man men", child: "children", person: "people", mean: "average", number: "many count",
    age: "aged", pay: "salary salaries wage wages earnings",
  }).flatMap(([word, others]) => others.split(" ").map((other) => [other, word])),
);
const SHORTEST_START = 2;
const SHORTEST_MISSPELT = 5;
const UNSPACED_SCRIPT = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]/u;

const folded = (text) => text.normalize("NFKD").replace(/\p{Diacritic}/gu, "").toLowerCase();
const split = (text) => text.replace(/['’]s\b/g, "").match(/[\p{L}\p{M}\p{N}]+/gu) ?? [];

/** The same for a word and its plural: "nurse" and "nurses", "box" and "boxes", "secretary" and "secretaries". */
function stem(word) {
  const usual = SAME_MEANING.get(word) ?? word;
  return usual.length < 4 ? usual : usual.replace(/([^su])s$/, "$1").replace(/(?<=...)(ie|y)$/, "i").replace(/(?<=...)e$/, "");
}

/** The words that carry meaning, each as {typed, word, stem}. "IN" and "OR" in capitals are codes, not fillers.
 * So is the letter of "level I" or "grade a", if both words are `known`. */
function wordsOf(text, known) {
  const all = split(text).map((typed) => ({ typed, word: folded(typed), stem: stem(folded(typed)) }));
  const isCode = ({ typed }) => /^[A-Z]{2}$/.test(typed) && text !== text.toUpperCase();
  const isLetter = ({ typed, stem: own }, place) =>
    (/^[A-Z]$/.test(typed) || (typed.length === 1 && place === all.length - 1)) && known?.has(own) && known.has(all[place - 1]?.stem);
  const kept = all.filter((each, place) => !FILLERS.has(each.word) || isCode(each) || isLetter(each, place));
  return kept.length ? kept : all;
}

/** The same for "readmitted" and "readmission", or "nursing" and "nurse". */
const root = (word) => stem(word).replace(/(?<=....)(ssion|tted|ation|ing|ed|er|ist|i)$/, "");

/** Whether one letter was added, dropped or changed, or two were swapped. */
function oneSlipApart(a, b) {
  let same = 0;
  while (same < a.length && a[same] === b[same]) same += 1;
  const [x, y] = [a.slice(same), b.slice(same)];
  return x.slice(1) === y.slice(1) || x.slice(1) === y || x === y.slice(1) || x[1] + x[0] + x.slice(2) === y;
}

/** A query's words, each with the `stems` that it stands for among the `known` words, which are by stem.
 * Only a word that is nowhere as it was typed is taken for another, and it then has `readAs`. */
function termsOf(query, known) {
  const once = new Map(wordsOf(query, known).map((each) => [each.stem, each]));
  return [...once.values()].map((term) => {
    if (known.has(term.stem)) return { ...term, stems: new Set([term.stem]) };
    const likenesses = /\d/.test(term.word) ? [] : [
      (word) => root(word) === root(term.word),
      (word) => term.word.length >= SHORTEST_START && word.startsWith(term.word),
      (word) => UNSPACED_SCRIPT.test(term.word) && word.includes(term.word),
      (word) => term.word.length >= SHORTEST_MISSPELT && word[0] === term.word[0] && oneSlipApart(stem(word), term.stem),
    ];
    for (const isLike of likenesses) {
      const like = [...known].filter(([, word]) => isLike(word));
      if (like.length) return { ...term, stems: new Set(like.map(([each]) => each)), readAs: like.map(([, word]) => word) };
    }
    return { ...term, stems: new Set() };
  });
}
