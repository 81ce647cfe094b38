// A lasting address: it leads on to the product's latest release, with whatever follows the "#".

loadCatalogue().then((catalogue) => {
  if (!catalogue) return;
  const latest = standingReleases(catalogue, PAGE.product).at(-1);
  if (latest) location.replace(`${PAGE.root}${latest.path}/index.html${location.hash}`);
  else fill("latest", "Every release has been withdrawn.");
});
