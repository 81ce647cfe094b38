"""Shows each broken spec as an import error in Airflow.

It has a file of its own, with no DAG, because an import error takes down all the DAGs of its file.
"""

from pathlib import Path

from veilpress.airflow.conventions import raise_faults
from veilpress.airflow.specs import read_specs

raise_faults(read_specs(Path(__file__).parents[1]))
