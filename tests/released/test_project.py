"""Today's package under the `dags/` and `plugins/` files that users copied from the released one."""

import json
import os
import subprocess
import sys

from tests.support.released import FOLDER, PROJECT, RECORDED, unpack


def test_the_copied_files_give_the_same_dags_tasks_params_and_page(tmp_path):
    environment = os.environ | {"AIRFLOW_HOME": str(tmp_path / "airflow")}
    command = [sys.executable, FOLDER / "describe_dags.py", PROJECT, tmp_path / "dags.json"]
    subprocess.run(command, check=True, env=environment)
    now, then = json.loads((tmp_path / "dags.json").read_text()), RECORDED["airflow"]
    for dag, params in then["params"].items():
        assert params.items() <= now["params"][dag].items()  # A later version may offer more.
    assert now | {"params": None} == then | {"params": None}


def test_the_copied_dags_run_and_the_upkeep_notices_what_the_doctor_does(tmp_path):
    unpack(tmp_path)
    airflow = {"HOME": tmp_path / "airflow", "_CORE__DAGS_FOLDER": tmp_path / "dags", "_CORE__LOAD_EXAMPLES": False}
    environment = os.environ | {f"AIRFLOW_{name}": str(value) for name, value in airflow.items()}
    command = [sys.executable, FOLDER / "run_dags.py", tmp_path, tmp_path / "states.json"]
    subprocess.run(command, check=True, env=environment)
    states = json.loads((tmp_path / "states.json").read_text())
    assert states["release"].pop("preview") in ("success", "skipped")
    assert {*states["release"].values(), *states["upkeep"].values()} == {"success"}
    assert states["upkeep of a damaged home"] == {"renew_index": "failed", "delete_expired_rows": "success"}
