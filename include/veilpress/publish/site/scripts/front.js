// The catalogue's page: it replaces itself if a cache kept it too long, and passes a search on to the latest release.

onEachVisit(async () => {
  const catalogue = await loadCatalogue();
  if (!catalogue) return;
  const changes = catalogue.length + catalogue.filter((release) => release.withdrawn).length;
  const fresh = `?changes=${changes}`;
  if (changes > Number(PAGE.changes) && location.search !== fresh) location.replace(fresh);
});

for (const form of document.forms) {
  form.hidden = false;
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    location.assign(`${form.dataset.page}#${new URLSearchParams(new FormData(form))}`);
  });
}
