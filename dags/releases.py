"""An Airflow DAG `release_<name>` for each spec."""

from pathlib import Path

from airflow.sdk import get_parsing_context

from veilpress.airflow import release_dag
from veilpress.airflow.specs import read_specs

for dataset in read_specs(Path(__file__).parents[1]).datasets:
    if get_parsing_context().dag_id in (None, dataset.dag_id):  # A task needs only its own DAG.
        release_dag(dataset)
