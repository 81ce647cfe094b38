"""Adds the Privacy budget page to Airflow's UI."""

from airflow.plugins_manager import AirflowPlugin

from veilpress.airflow.links import PREFIX, in_airflow
from veilpress.airflow.page.app import app


class PrivacyBudget(AirflowPlugin):
    name = "veilpress"
    fastapi_apps = [{"name": "Privacy budget", "app": app, "url_prefix": PREFIX}]  # noqa: RUF012
    external_views = [  # noqa: RUF012
        {
            "name": "Privacy budget",
            "href": in_airflow(f"{PREFIX}/"),
            "url_route": "privacy-budget",
            "destination": "nav",
            "nav_top_level": True,
        }
    ]
