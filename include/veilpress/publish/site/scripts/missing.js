// A web server shows this page at any address that has no file. The address says which release was wanted.

const RELEASE_ADDRESS = /^(.*\/)([a-z]\w*\/[a-z]\w*\/[0-9Q-]+\/r[0-9]+)(\/|$)/;

(async () => {
  const [, folder, path] = location.pathname.match(RELEASE_ADDRESS) ?? [];
  if (!path) return;
  const root = location.origin + folder;
  const catalogue = (await loadCatalogue(root)) ?? [];
  const { said, withdrawn } = standingOf(catalogue, path, root);
  if (withdrawn) document.title = byId("heading").textContent = "Withdrawn release";
  if (catalogue.length) byId("home").href = `${root}index.html`;
  fill("standing", said);
})();
