// Airflow shows this page in a frame, and keeps its own choice of light or dark in localStorage.
function followTheme() {
  const theme = localStorage.getItem("theme");
  document.documentElement.style.colorScheme = theme === "dark" || theme === "light" ? theme : "";
}
followTheme();
addEventListener("storage", followTheme);

// A link to one of Airflow's own pages goes through its router, and does not open Airflow inside the frame.
addEventListener("click", (event) => {
  const link = event.target.closest("a.airflow");
  if (link && parent !== window) {
    event.preventDefault();
    parent.history.pushState(null, "", link.href);
    parent.dispatchEvent(new PopStateEvent("popstate"));
  }
});
