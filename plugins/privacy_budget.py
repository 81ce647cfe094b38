"""Adds the Privacy budget page to Airflow's UI, notes each run's period, and guards the Backfill form."""

from airflow.plugins_manager import AirflowPlugin

from veilpress.airflow.links import PREFIX, in_airflow
from veilpress.airflow.page.app import app
from veilpress.airflow.plugin import run_notes
from veilpress.airflow.plugin.middleware import FormMiddleware


class PrivacyBudget(AirflowPlugin):
    name = "veilpress"
    fastapi_apps = [{"name": "Privacy budget", "app": app, "url_prefix": PREFIX}]  # noqa: RUF012
    fastapi_root_middlewares = [{"name": "Veilpress forms", "middleware": FormMiddleware}]  # noqa: RUF012
    listeners = [run_notes]  # noqa: RUF012
    external_views = [  # noqa: RUF012
        {
            "name": "Privacy budget",
            "href": in_airflow(f"{PREFIX}/"),
            "url_route": "privacy-budget",
            "destination": "nav",
            "nav_top_level": True,
        }
    ]
