"""Asking a product's approvers, with Airflow's human-in-the-loop operator.

The answer counts only once the ledger has it, and `publish` asks the ledger. So marking this task as a success, or
using the command line, publishes nothing.
"""

from typing import TYPE_CHECKING, Any

from airflow.providers.standard.operators.hitl import ApprovalOperator
from airflow.sdk import Context
from airflow.sdk.configuration import conf
from airflow.sdk.execution_time.context import NEVER_EXPIRE

from veilpress.airflow import markdown
from veilpress.airflow.links import release_page
from veilpress.airflow.notices import Notice, send
from veilpress.airflow.operators import ProductOperator
from veilpress.airflow.wording import overruled, subject_for
from veilpress.errors import LedgerError, UsageError
from veilpress.progress import log
from veilpress.spec.release_id import ReleaseId

if TYPE_CHECKING:
    from veilpress.charge.events import Charge
    from veilpress.pipeline.run import Run

_ROWS_SHOWN = 20
_ASKED_ABOUT = "asked_about"
"""In the task's state, which outlasts retries and clearing: the release that its request shows."""


class ApproveOperator(ProductOperator, ApprovalOperator):
    def __init__(self, **kwargs: Any) -> None:
        kwargs["execution_timeout"] = None  # The operator would take a DAG's default as the time to answer.
        super().__init__(subject="Publish this release?", **kwargs)
        self.approvers = self.dataset.spec.products[self.product].approvers

    def execute(self, context: Context) -> None:
        if not self.attempt(context, self._is_approved):
            self._ask(context)

    def execute_complete(self, context: Context, event: dict[str, Any]) -> None:
        if "error" in event:
            self.process_trigger_event_error(event)
        answer = event["responded_by_user"]["name"], event["chosen_options"]
        self.attempt(context, lambda run: self._count(run, *answer, context))
        if not self.attempt(context, self._is_approved):
            self._ask(context)

    def _count(self, run: "Run", answerer: str, chosen: list[str], context: Context) -> None:
        release, approved = self._subject(run).release, chosen == [self.APPROVE]
        self._check_subject(release, context)
        if answerer not in self.approvers:
            log.warning("%s is not an approver of %s. The answer does not count.", answerer, self.product)
            return
        standing = run.home.ledger.decide(release, approved, answerer)
        if standing.approved != approved:
            raise LedgerError(overruled(release, standing, answerer))

    def _subject(self, run: "Run") -> "Charge":
        from veilpress.pipeline.supplements import to_approve

        return to_approve(run, self.product)

    def _check_subject(self, release: ReleaseId, context: Context) -> None:
        """Airflow keeps a task's first request for good, even if a backfill gives its run another revision."""
        if (earlier := context["task_state_store"].get(_ASKED_ABOUT)) not in (None, str(release)):
            raise UsageError(
                f"This task has asked about {earlier}, and Airflow would show those tables again for {release}. "
                "Trigger a new run for this period and revision; that costs nothing more."
            )

    def _is_approved(self, run: "Run") -> bool:
        """The first decision stands, so a cleared task or a second run does not ask again."""
        release = self._subject(run).release
        decision = run.home.ledger.decision(release)
        if decision is None:
            return False
        if not decision.approved:
            raise LedgerError(f"{decision.by} rejected {release}, so it is not published. The charge stands.")
        log.info("%s approved %s.", decision.by, release)
        return True

    def _ask(self, context: Context) -> None:
        release, self.body = self.attempt(context, lambda run: self._question(run, context))
        self.subject = subject_for(release)
        # Airflow assigns by user id, and only this auth manager's ids are names. Under any other, everyone who may
        # answer for this DAG gets the buttons, and `execute_complete` puts the question again after the wrong person.
        if conf.get("core", "auth_manager").endswith(".SimpleAuthManager"):
            self.assigned_users = [{"id": name, "name": name} for name in self.approvers]
        text = f"{' or '.join(self.approvers)} can answer under Required Actions in Airflow."
        if context["task_state_store"].get(_ASKED_ABOUT):  # A task cannot read an answer that did not resume it.
            text = f"This is asked again, and no earlier answer has counted. {text}"

        def once_asked(context: Context) -> None:
            context["task_state_store"].set(_ASKED_ABOUT, str(release), retention=NEVER_EXPIRE)
            send(Notice("approval", self.subject, text), context)

        self.notifiers = [once_asked]  # type: ignore[list-item]
        ApprovalOperator.execute(self, context)

    def _question(self, run: "Run", context: Context) -> tuple[ReleaseId, str]:
        from veilpress.airflow.review import cost_for_approvers, review

        charge = self._subject(run)
        release = charge.release
        self._check_subject(release, context)
        shown = review(run.home.private, release, slice(_ROWS_SHOWN))
        parts = [cost_for_approvers(charge), markdown.plain(shown.summary)]
        for table in shown.tables:
            parts += [f"#### {markdown.plain(table.title)}", *map(markdown.plain, table.cautions)]
            parts.append(markdown.table(table.header, table.rows))
            if table.length > len(table.rows):
                parts.append(
                    f"These are {len(table.rows)} of {table.length:,} rows. [See all]({release_page(release)})"
                )
        parts.append(f"Only an answer from {markdown.plain(' or '.join(self.approvers))} counts.")
        parts.append("The first answer is final, even if another run asks about the same release.")
        return release, "\n\n".join(parts)


Approve = ApproveOperator
"""Its name in copies of version 0.1's `dags/releases.py`."""
