"""Today's package under the `dags/` and `plugins/` files that users copied from the released one."""

import json
import os
import subprocess
import sys

from tests.support.released import FOLDER, PROJECT, RECORDED


def test_the_copied_files_give_the_same_dags_tasks_params_and_page(tmp_path):
    environment = os.environ | {"AIRFLOW_HOME": str(tmp_path / "airflow")}
    command = [sys.executable, FOLDER / "describe_dags.py", PROJECT, tmp_path / "dags.json"]
    subprocess.run(command, check=True, env=environment)
    now, then = json.loads((tmp_path / "dags.json").read_text()), RECORDED["airflow"]
    for dag, params in then["params"].items():
        assert params.items() <= now["params"][dag].items()  # A later version may offer more.
    assert now | {"params": None} == then | {"params": None}
