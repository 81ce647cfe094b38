"""Writes, as JSON, what Airflow makes of a project's DAGs and plugin: `python describe_dags.py PROJECT FILE`."""

import json
import runpy
import sys
from pathlib import Path


def describe(project):
    from airflow.dag_processing.dagbag import DagBag
    from airflow.serialization.serialized_objects import DagSerialization

    bag = DagBag(project / "dags")
    assert not bag.import_errors, bag.import_errors
    plugin = runpy.run_path(str(project / "plugins" / "privacy_budget.py"))["PrivacyBudget"]
    for dag in bag.dags.values():
        DagSerialization.to_dict(dag)
    return {
        "tasks": {
            name: {task.task_id: sorted(task.upstream_task_ids) for task in dag.tasks} for name, dag in bag.dags.items()
        },
        "params": {name: dag.params.dump() for name, dag in bag.dags.items()},
        "schedules": {name: dag.timetable.expression for name, dag in bag.dags.items()},
        "apps": [app["url_prefix"] for app in plugin.fastapi_apps],
        "views": plugin.external_views,
    }


if __name__ == "__main__":
    Path(sys.argv[2]).write_text(json.dumps(describe(Path(sys.argv[1]))))
