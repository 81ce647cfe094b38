"""Who may see what: a dataset is shown to those who may read its DAG."""

from dataclasses import replace
from functools import cache

from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.auth.managers.models.base_user import BaseUser
from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity, DagDetails
from airflow.models.dag import DagModel

from veilpress.airflow.specs import dag_id
from veilpress.charge.statement import BudgetStatement


def may_read(user: BaseUser, dataset: str, entity: DagAccessEntity | None = None) -> bool:
    details = DagDetails(id=dag_id(dataset), team_name=DagModel.get_team_name(dag_id(dataset)))
    return get_auth_manager().is_authorized_dag(method="GET", access_entity=entity, details=details, user=user)


def may_review(user: BaseUser, dataset: str) -> bool:
    """Tables that are not published are for those to whom Airflow shows the request for approval."""
    return may_read(user, dataset, DagAccessEntity.HITL_DETAIL)


def visible_part(statement: BudgetStatement, user: BaseUser) -> BudgetStatement:
    """An account's totals include the datasets that are hidden, as its public mirror does."""
    shown = cache(lambda dataset: may_read(user, dataset))
    accounts = (
        replace(
            account,
            charges=tuple(line for line in account.charges if shown(line.dataset)),
            amendments=tuple(line for line in account.amendments if shown(line.dataset)),
        )
        for account in statement.accounts
    )
    return BudgetStatement(
        tuple(account for account in accounts if account.charges or account.amendments),
        tuple(refusal for refusal in statement.refusals if shown(refusal.dataset)),
        tuple(note for note in statement.notes if shown(note.dataset)),
    )
