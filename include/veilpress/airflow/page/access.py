"""Who may see what: a dataset is shown to those who may read a DAG that releases it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cache

from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.auth.managers.models.base_user import BaseUser
from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity, DagDetails
from airflow.models.dag import DagModel

from veilpress.airflow.settings import settings
from veilpress.airflow.specs import dag_id
from veilpress.charge.statement import BudgetStatement


def may_read_dag(user: BaseUser, dag: str, entity: DagAccessEntity | None = None) -> bool:
    details = DagDetails(id=dag, team_name=DagModel.get_team_name(dag))
    return get_auth_manager().is_authorized_dag(method="GET", access_entity=entity, details=details, user=user)


@dataclass(frozen=True)
class Access:
    user: BaseUser
    dags: Mapping[str, set[str]]
    """For each dataset, the DAGs that release it."""

    def may_read(self, dataset: str, entity: DagAccessEntity | None = None) -> bool:
        return any(may_read_dag(self.user, dag, entity) for dag in {dag_id(dataset), *self.dags.get(dataset, ())})

    def may_review(self, dataset: str) -> bool:
        """Tables that are not published are for those to whom Airflow shows the request for approval."""
        return self.may_read(dataset, DagAccessEntity.HITL_DETAIL)

    @property
    def reads_reports(self) -> bool:
        """A list of names, and no custom permission of Airflow's: the simple auth manager gives those to everyone."""
        return self.user.get_name() in {name.strip() for name in settings().report_readers.split(",")} - {""}

    def visible_part(self, statement: BudgetStatement, own_accounts: Collection[str]) -> BudgetStatement:
        """An account's totals include the datasets that are hidden, as its public mirror does.

        `own_accounts` are shown even if none of the user's datasets has been charged to them yet.
        """
        shown = cache(self.may_read)
        accounts = (
            replace(
                account,
                charges=tuple(line for line in account.charges if shown(line.dataset)),
                amendments=tuple(line for line in account.amendments if shown(line.dataset)),
            )
            for account in statement.accounts
        )
        return BudgetStatement(
            tuple(each for each in accounts if each.charges or each.amendments or each.name in own_accounts),
            tuple(refusal for refusal in statement.refusals if shown(refusal.dataset)),
            tuple(note for note in statement.notes if shown(note.dataset)),
        )
