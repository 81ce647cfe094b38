"""What the plugin makes of each form that is sent from Airflow's UI. `middleware.py` brings them here."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from airflow.models.dag import DagModel
from airflow.models.dagrun import DagRun
from airflow.models.hitl import HITLDetail
from airflow.models.serialized_dag import SerializedDagModel
from airflow.models.taskinstance import TaskInstance
from airflow.utils.session import create_session
from sqlalchemy import select

from veilpress.airflow.connections import airflow_home
from veilpress.airflow.form import OVERRIDE, frequency_of
from veilpress.airflow.run_parameters import RunOrigin, caption_of, period_before, run_id_for, span
from veilpress.airflow.wording import APPROVING, overruled, release_in
from veilpress.spec.periods import Period
from veilpress.spec.release_id import ReleaseId


def backfill_fault(body: Mapping[str, Any]) -> str | None:
    """Why a backfill might not do what its form says: the fields were not sent, the dates mislead, or it skips some."""
    dag = SerializedDagModel.get_dag(body["dag_id"])
    if dag is None or not (frequency := frequency_of(dag)):
        return None
    first, last = (datetime.fromisoformat(body[end]) for end in ("from_date", "to_date"))
    dates = dag.iter_dagrun_infos_between(first, last)
    now, conf = datetime.now(UTC), body.get("dag_run_conf")
    periods = sorted({period_before(date.run_after, frequency) for date in dates if date.run_after < now})
    if not periods:
        return None
    meaning = f"Nothing was started. These dates stand for {span(periods)}: each date for the {frequency} before it."
    easier = "It is easier to choose Single Run, and give it a range of periods as Period."
    if conf is None:
        return (
            f"{meaning} Airflow ignores Dry run and the other fields unless {OVERRIDE} is ticked. Tick it, and to "
            f"release those periods put {span(periods)} in Period. {easier}"
        )
    written = conf.get("period")
    if not written and conf.get("dry_run"):
        return None
    if not written or span(Period.parse_range(str(written), frequency)) != span(periods):
        return f"{meaning} If you mean those, put {span(periods)} in Period. {easier}"
    if not conf.get("dry_run") and body.get("reprocess_behavior") != "completed" and _ran_dry(dag.dag_id, first, last):
        return f"{meaning} Airflow would pass over those that have had a dry run. Choose All Runs. {easier}"
    return None


def _ran_dry(dag_id: str, first: datetime, last: datetime) -> bool:
    runs = select(DagRun.conf).where(DagRun.dag_id == dag_id, DagRun.logical_date.between(first, last))
    with create_session() as session:
        return any((conf or {}).get("dry_run") for conf in session.scalars(runs))


def run_id(dag_id: str, body: Mapping[str, Any]) -> str | None:
    """An id that shows a triggered run's period, and whether it is dry, in every list."""
    dag = SerializedDagModel.get_dag(dag_id)
    if body.get("dag_run_id") or dag is None or not (frequency := frequency_of(dag)):
        return None
    words = caption_of(RunOrigin("manual", conf=body.get("conf") or {}), frequency)
    return run_id_for(words, datetime.now(UTC).isoformat(timespec="milliseconds").removesuffix("+00:00"))


def is_unanswerable(task: Mapping[str, str]) -> bool:
    """Whether a request for approval belongs to a broken DAG. Its task could not resume, and would lose the answer."""
    with create_session() as session:
        is_stale = session.scalar(select(DagModel.is_stale).where(DagModel.dag_id == task["dag_id"]))
    return bool(is_stale and _asked_about(task))


def answer_fault(task: Mapping[str, str], body: Mapping[str, Any], answerer: str) -> str | None:
    """Why an answer to a request for approval does not count: the release was decided the other way."""
    release = _asked_about(task)
    standing = airflow_home().ledger.decision(release) if release else None
    if release and standing and standing.approved != (body["chosen_options"] == ["Approve"]):
        return overruled(release, standing, answerer)
    return None


def _asked_about(task: Mapping[str, str]) -> ReleaseId | None:
    asked = (
        select(HITLDetail.subject)
        .join(TaskInstance, TaskInstance.id == HITLDetail.ti_id)
        .where(TaskInstance.operator.in_(APPROVING), TaskInstance.map_index == int(task["map_index"]))
        .where(*(getattr(TaskInstance, name) == task[name] for name in ("dag_id", "run_id", "task_id")))
    )
    with create_session() as session:
        return release_in(session.scalar(asked) or "")
