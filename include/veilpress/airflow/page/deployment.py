"""What Airflow's database knows of releases. The API server has no specs, and reads it in their place."""

from collections import defaultdict
from dataclasses import dataclass
from urllib.parse import quote

from airflow.models.asset import AssetModel, TaskOutletAssetReference
from airflow.models.dag import DagModel
from airflow.models.hitl import HITLDetail
from airflow.models.taskinstance import TaskInstance
from airflow.utils.session import create_session
from sqlalchemy import select

from veilpress.airflow.links import in_airflow
from veilpress.airflow.specs import ASSET_SCHEME
from veilpress.airflow.wording import APPROVING, release_in
from veilpress.spec.budget import BudgetSpec
from veilpress.spec.release_id import ReleaseId


@dataclass(frozen=True)
class Deployed:
    dags: dict[str, set[str]]
    """For each dataset, the DAGs that release it."""
    budgets: dict[str, BudgetSpec]
    """For each dataset whose DAG is live, its spec's account and caps."""


def deployed() -> Deployed:
    """From the Assets that the tasks `publish` declare."""
    outlets = (
        select(AssetModel.name, AssetModel.extra, DagModel.dag_id, DagModel.is_stale)
        .join(TaskOutletAssetReference, TaskOutletAssetReference.asset_id == AssetModel.id)
        .join(DagModel, DagModel.dag_id == TaskOutletAssetReference.dag_id)
        .where(AssetModel.uri.startswith(ASSET_SCHEME))
    )
    found = Deployed(defaultdict(set), {})
    with create_session() as session:
        for name, extra, dag_id, is_stale in session.execute(outlets):
            dataset = name.partition("/")[0]
            found.dags[dataset].add(dag_id)
            if "budget" in extra and not is_stale:
                found.budgets[dataset] = BudgetSpec.model_validate(extra["budget"])
    return found


def open_requests() -> dict[ReleaseId, str]:
    """For each release that waits for approval, the page on which to answer."""
    waiting = (
        select(HITLDetail.subject, TaskInstance.dag_id, TaskInstance.run_id, TaskInstance.task_id)
        .add_columns(TaskInstance.map_index)
        .join(TaskInstance, TaskInstance.id == HITLDetail.ti_id)
        .where(TaskInstance.operator.in_(APPROVING), TaskInstance.state == "awaiting_input")
    )
    with create_session() as session:
        found = session.execute(waiting).all()
    return {release: _request_page(*task) for subject, *task in found if (release := release_in(subject))}


def _request_page(dag_id: str, run_id: str, task_id: str, map_index: int) -> str:
    mapped = f"/mapped/{map_index}" if map_index >= 0 else ""
    return in_airflow(f"/dags/{dag_id}/runs/{quote(run_id, safe='')}/tasks/{task_id}{mapped}/required_actions")
