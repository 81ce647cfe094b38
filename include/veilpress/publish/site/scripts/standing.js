// Which release stands. A release's own files never change, so only the catalogue knows.

const productOf = (path) => path.split("/", 2).join("/");

/** A product's releases that are neither withdrawn nor replaced, oldest first: one for each period. */
function standingReleases(catalogue, product) {
  const kept = catalogue.filter((release) => productOf(release.path) === product && !release.withdrawn);
  return [...new Map(kept.map((release) => [release.period, release])).values()];
}

/** It keeps what the reader was looking at. */
const releaseLink = (release, text, root) =>
  html("a", { href: `${root}${release.path}/index.html${location.hash}`, "data-keeps-view": "" }, text);

/** What a reader of this release must be told: {withdrawn, grave, said}. */
function standingOf(catalogue, path, root) {
  const own = catalogue.find((release) => release.path === path);
  if (!own) return { said: [] };
  const standing = standingReleases(catalogue, productOf(path));
  const [same, latest] = [standing.find((release) => release.period === own.period), standing.at(-1)];
  const link = (release, text) => releaseLink(release, text, root);
  const replaced = same && same !== own;
  const said = present([
    own.withdrawn && [
      html("strong", {}, `This release was withdrawn on ${own.withdrawn.time.slice(0, 10)}. Do not use its figures. `),
      own.withdrawn.notice && [html("q", {}, own.withdrawn.notice), " "],
    ],
    replaced && !own.withdrawn && html("strong", {}, "These figures were replaced. "),
    replaced && [link(same, `Go to revision ${same.revision} of ${own.period}`), ", which stands. "],
    latest && latest !== same && [link(latest, `Go to the latest release, ${latest.period}`), "."],
    !latest && "No other release stands in its place.",
  ]);
  return { withdrawn: Boolean(own.withdrawn), grave: Boolean(own.withdrawn || replaced), said };
}
