"""Airflow's REST API, as one user."""

import time
from urllib.parse import quote

import httpx

from harness.ports import AIRFLOW, free_ports

PATIENCE = 420
"""Seconds, for anything that Airflow has been asked to do."""


def eventually(look, what):
    """The first answer that is true."""
    deadline = time.monotonic() + PATIENCE
    while not (found := look()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(2)
    return found


def free_port():
    return free_ports(AIRFLOW)[0]


class Client:
    def __init__(self, url, username, password):
        self.http = httpx.Client(base_url=url, timeout=PATIENCE, trust_env=False)
        token = self.call("POST", "/auth/token", username=username, password=password)["access_token"]
        self.http.headers["Authorization"] = f"Bearer {token}"

    def call(self, method, path, **body):
        answer = self.http.request(method, path if path[0] == "/" else f"/api/v2/{path}", json=body or None)
        assert answer.is_success, f"{method} {path}: {answer.status_code} {answer.text}"
        return answer.json() if answer.content else None

    def switch_on(self, dag):
        eventually(lambda: self.http.get(f"/api/v2/dags/{dag}/tasks").is_success, f"{dag} to be parsed")
        self.call("PATCH", f"dags/{dag}", is_paused=False)

    def parse_again(self, dag):
        self.call("PUT", f"parseDagFile/{self.call('GET', f'dags/{dag}')['file_token']}")

    def runs(self, dag, run_type):
        """Oldest first."""
        found = self.call("GET", f"dags/{dag}/dagRuns?run_type={run_type}&order_by=id")["dag_runs"]
        return [DagRun(self, dag, run["dag_run_id"]) for run in found]

    def trigger(self, dag, **conf):
        made = self.call("POST", f"dags/{dag}/dagRuns", logical_date=None, conf=conf)
        return DagRun(self, dag, made["dag_run_id"])

    def run_of_type(self, dag, run_type):
        return eventually(lambda: self.runs(dag, run_type), f"a {run_type} run of {dag}")[-1]


class DagRun:
    def __init__(self, client, dag, run_id):
        self.client, self.dag, self.id = client, dag, run_id
        self.path = f"dags/{dag}/dagRuns/{quote(run_id, safe='')}"

    def details(self):
        return self.client.call("GET", self.path)

    def tasks(self):
        return {
            task["task_id"]: task for task in self.client.call("GET", f"{self.path}/taskInstances")["task_instances"]
        }

    def states(self):
        return {name: task["state"] for name, task in self.tasks().items()}

    def ended(self):
        """The state in which it ends."""
        return eventually(lambda: {self.details()["state"]} & {"success", "failed"}, f"{self.path} to end").pop()

    def succeeds(self):
        assert self.ended() == "success", [self.log(name) for name, state in self.states().items() if state == "failed"]
        return self

    def reaches(self, task, state):
        def has_it():
            states = self.states()
            failed = [name for name, each in states.items() if each == "failed"]
            assert states.get(task) == state or not failed, self.log(failed[0])
            return states.get(task) == state

        eventually(has_it, f"{task} to be {state}")

    def log(self, task, attempt=None):
        attempt = attempt or self.tasks()[task]["try_number"]
        return str(self.client.call("GET", f"{self.path}/taskInstances/{task}/logs/{attempt}")["content"])

    def clear(self, task):
        """The task, and all that come after it."""
        which = {"dag_run_id": self.id, "task_ids": [task], "include_downstream": True, "only_failed": False}
        self.client.call("POST", f"dags/{self.dag}/clearTaskInstances", dry_run=False, **which)
        return self

    def answer(self, task, option, client=None, until=None):
        """By default until the task has ended. Airflow drops an answer that overtakes its own note that the task is
        waiting, and retries the task, which asks again."""

        def has_counted():
            state = self.states()[task]
            if until() if until else state in ("success", "failed"):
                return True
            if state == "awaiting_input":
                path = f"/api/v2/{self.path}/taskInstances/{task}/-1/hitlDetails"
                answered = (client or self.client).http.patch(path, json={"chosen_options": [option]})
                assert answered.status_code in (200, 404, 409), answered.text
            return False

        eventually(has_counted, f"the answer to {task} to count")
