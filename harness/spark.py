"""A Spark cluster on loopback, whose two executors are processes of their own."""

import os
import sys
from pathlib import Path

_SMALL_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"


def cluster_environment(folder: Path, megabytes: int = 512, quick: bool = True) -> dict[str, str]:
    """Variables under which Veilpress starts such a cluster. A `quick` one starts sooner and works more slowly."""
    import pyspark

    # Workers write under SPARK_HOME, which must not be the installed package.
    (folder / "conf").mkdir(parents=True)
    for name in ("bin", "jars", "python"):
        (folder / name).symlink_to(Path(pyspark.__file__).parent / name)
    settings = {
        "spark.executor.memory": f"{megabytes}m",
        "spark.local.dir": folder / "local",
        "spark.driver.extraJavaOptions": _SMALL_JVM if quick else "",
        "spark.executor.extraJavaOptions": _SMALL_JVM if quick else "",
        "spark.task.maxFailures": 2,
        "spark.network.timeout": "600s",
        "spark.python.authenticate.socketTimeout": "300s",
    }
    (folder / "conf" / "spark-defaults.conf").write_text("".join(f"{key} {each}\n" for key, each in settings.items()))
    scala = next((folder / "jars").glob("scala-library-*")).name.removeprefix("scala-library-").rsplit(".", 2)[0]
    return {
        "VEILPRESS_SPARK_MASTER": f"local-cluster[2,1,{megabytes}]",
        "SPARK_HOME": str(folder),
        "SPARK_SCALA_VERSION": scala,
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_HOSTNAME": "127.0.0.1",
        "PYSPARK_PYTHON": sys.executable,
        "PYTHONPATH": os.pathsep.join(filter(None, [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH")])),
    }
