"""Runs a project's DAGs in this process, on the pinned home: `python run_dags.py PROJECT FILE`.

It writes the state of each task as JSON: of a replay of 2024Q1, of the upkeep, and of the upkeep once a secret is gone.
"""

import json
import sys
from pathlib import Path


def run(project):
    from airflow.dag_processing.dagbag import DagBag
    from airflow.utils.db import initdb

    initdb()
    dags = DagBag(project / "dags").dags

    def states(name, **conf):
        return {each.task_id: each.state for each in dags[name].test(run_conf=conf).get_task_instances()}

    found = {"release": states("release_wages", period="2024Q1"), "upkeep": states("veilpress_upkeep")}
    (project / "home" / "private" / "secrets" / "fingerprint").unlink()
    return found | {"upkeep of a damaged home": states("veilpress_upkeep")}


if __name__ == "__main__":
    Path(sys.argv[2]).write_text(json.dumps(run(Path(sys.argv[1]))))
