"""What the `inside` fixture runs. Importing Airflow takes over a process's logging, so the tests' own never does."""

import logging
import os
import pickle
import sys
import traceback
import warnings
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import MagicMock, patch

ROOT = Path(__file__).parents[2]


def with_environment(variables, function, *arguments):
    with patch.dict(os.environ, {name: str(value) for name, value in variables.items()}):
        return function(*arguments)


def _bag(folder=ROOT / "dags"):
    from airflow.dag_processing.dagbag import DagBag

    return DagBag(folder)


def parsed(*folder):
    from airflow.serialization.serialized_objects import DagSerialization

    def described(dag):
        DagSerialization.to_dict(dag)
        tasks = {
            task.task_id: SimpleNamespace(
                after=task.upstream_task_ids,
                retries=task.retries,
                callbacks=[each.__name__ for each in task.on_failure_callback],
                queue=task.queue,
                owner=task.owner,
                is_teardown=task.is_teardown,
                mode=getattr(task, "mode", None),
                outlets=[each.uri for each in task.outlets],
            )
            for task in dag.tasks
        }
        params = {name: dag.params.get_param(name).description for name in dag.params}
        return SimpleNamespace(
            tasks=tasks,
            params=params,
            doc=dag.doc_md,
            catchup=dag.catchup,
            tags=dag.tags,
            cron=getattr(dag.timetable, "expression", None),
            assets=str(getattr(dag.timetable, "asset_condition", None)),
        )

    bag = _bag(*folder)
    return {name: described(dag) for name, dag in bag.dags.items()}, "\n".join(bag.import_errors.values())


def days_until_first_run():
    from airflow.serialization.serialized_objects import DagSerialization

    dag = DagSerialization.deserialize_dag(DagSerialization.serialize_dag(_bag().dags["release_wages"]))
    return (dag.next_dagrun_info(last_automated_run_info=None).run_after - datetime.now(UTC)).total_seconds() / 86400


def _failure(work):
    try:
        work()
    except Exception as error:
        linked = error.__context__ or error.__cause__
        return SimpleNamespace(
            type=type(error).__name__, text="".join(traceback.format_exception(error)), linked=linked
        )
    return None


def redacted_failure(error, secret):
    """What gets out of a step that has a library log and warn about a value, and then fails."""
    from veilpress.airflow.redaction import redacted

    def step():
        logging.getLogger("some.library").error("cannot parse %s", secret)
        warnings.simplefilter("always")
        warnings.warn(f"odd value {secret}", stacklevel=1)
        raise error from ValueError(secret)

    lines, handler = [], logging.Handler()
    handler.emit = lambda record: lines.append(handler.format(record))
    logging.root.addHandler(handler)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: lines.append(str(message))
            failure = _failure(lambda: redacted(step))
    finally:
        logging.root.removeHandler(handler)
    failure.log = "\n".join(lines)
    return failure


def waited_for(days):
    """How the sensor of a scheduled run ends, that first looked so many days ago."""
    context = {
        "dag_run": SimpleNamespace(run_type="scheduled", logical_date=datetime(2024, 4, 1, tzinfo=UTC), conf={}),
        "ti": SimpleNamespace(get_first_reschedule_date=lambda _: datetime.now(UTC) - timedelta(days=days)),
    }
    return _failure(lambda: _bag().dags["release_wages"].get_task("wait_for_extract").execute(context))


def executed(task_id, snapshot, run=None):
    """How one task of a run for 2024Q1 ends, if `ingest` has left this key."""
    usual = {"run_type": "scheduled", "logical_date": datetime(2024, 4, 1, tzinfo=UTC), "conf": {}, "clear_number": 0}
    context = {
        "dag_run": SimpleNamespace(**usual | (run or {})),
        "ti": SimpleNamespace(map_index=-1, xcom_pull=lambda **_: snapshot),
    }
    return _failure(lambda: _bag().dags["release_wages"].get_task(task_id).execute(context))


def through_amazon_hook(name):
    """A source's options, and what the hook made its session from. A mock stands in for the provider."""
    from veilpress.connections import source_place

    source_place("none")  # Its imports must outlast the patch below.
    hooks = MagicMock()
    hook = hooks.AwsBaseHook.return_value
    hooks.AwsConnectionWrapper.side_effect = lambda conn: SimpleNamespace(
        extra=conn.extra_dejson, botocore_config=None, get_service_endpoint_url=lambda service: f"endpoint of {service}"
    )
    hook.verify, hook.get_session = False, lambda: hook.conn_config.extra
    modules = {"airflow.providers.amazon.aws": SimpleNamespace(__spec__=True)}
    with patch.dict(sys.modules, modules | {"airflow.providers.amazon.aws.hooks.base_aws": hooks}):
        options = pickle.loads(pickle.dumps(source_place(name).options))  # As on the way to Spark's executors.
        return options | {"session": options["session"]()}


def connected_home(*sources):
    from airflow.sdk._shared.secrets_masker import redact

    from veilpress.airflow.connections import airflow_home

    home = airflow_home()
    return SimpleNamespace(
        ledger_url=home.ledger_url,
        places=home.places,
        signing_key=home.signing_key,
        sources=[home.connection(name) for name in sources],
        logged=redact(f"{home.ledger_url} {dict(home.places['public'].options)} {home.signing_key}"),
    )
