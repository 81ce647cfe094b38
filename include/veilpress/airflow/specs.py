"""Which specs become DAGs, and why the others do not."""

import inspect
import os
import traceback
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from croniter import croniter  # type: ignore[import-untyped]

from veilpress.errors import UsageError
from veilpress.spec.dataset import AssetSchedule, Spec
from veilpress.spec.loading import load_spec

ASSET_SCHEME = "veilpress://"
"""Of the Assets on which releases are announced."""

_AT_PERIODS_END = {"month": "0 0 1 * *", "quarter": "0 0 1 */3 *", "year": "0 0 1 1 *"}


@dataclass(frozen=True)
class Dataset:
    """A spec and its file."""

    spec: Spec
    file: Path

    @property
    def dag_id(self) -> str:
        return dag_id(self.spec.name)

    @property
    def schedule(self) -> str | AssetSchedule:
        written = self.spec.schedule or _AT_PERIODS_END[self.spec.period]
        return _AT_PERIODS_END["quarter"] if written == "@quarterly" else written  # croniter lacks Airflow's preset.

    cron = schedule
    """Its name in copies of version 0.1's `dags/releases.py`."""

    def products(self, only: str | None) -> list[str]:
        if only is not None and only not in self.spec.products:
            raise UsageError(f'{self.file} has no product "{only}". It has: {", ".join(self.spec.products)}.')
        return [only] if only else list(self.spec.products)


@dataclass(frozen=True)
class Specs:
    datasets: list[Dataset]
    faults: list[str]


def dag_id(dataset: str) -> str:
    return f"release_{dataset}"


def read_specs(project: Path) -> Specs:
    """The specs in `VEILPRESS_SPECS`, or else in the project's `include/specs`. A broken one spoils no other."""
    folder = _specs_folder(project)
    try:
        files = sorted(file for file in folder.iterdir() if file.suffix in (".yaml", ".yml") and file.name[0] != ".")
    except OSError as error:
        return Specs([], [f"The folder of specs {folder} cannot be read ({error.strerror}). Set VEILPRESS_SPECS."])
    named: dict[str, list[Dataset]] = defaultdict(list)
    faults = []
    for file in files:
        try:
            dataset = _read(file)
            named[dataset.spec.name].append(dataset)
        except UsageError as error:
            faults.append(str(error))
        except Exception as error:
            faults.append(f'{file} cannot be loaded ({type(error).__name__}). Run "veilpress check" on it.')
    for name, twins in named.items():
        if len(twins) > 1:
            both = " and ".join(str(twin.file) for twin in twins)
            faults.append(f'{both} have the same name, "{name}", so none of them has a DAG. Rename or remove one.')
    return Specs([dataset for dataset, *twins in named.values() if not twins], faults)


def find_dataset(spec: str | os.PathLike[str] | Dataset) -> Dataset:
    """The spec that a DAG file names. A relative path starts beside that file, or else in the folder of specs."""
    if isinstance(spec, Dataset):
        return spec
    beside = _calling_file().parent
    project = next((folder.parent for folder in (beside, *beside.parents) if folder.name == "dags"), beside.parent)
    tried = list(dict.fromkeys(folder / Path(spec).expanduser() for folder in (beside, _specs_folder(project))))
    for file in tried:
        if file.is_file():
            return _read(file)
    raise UsageError(f"There is no spec at {' or '.join(map(str, tried))}.")


def _calling_file() -> Path:
    """The nearest caller outside this package, as Airflow itself finds a DAG's file."""
    files = (Path(frame.f_code.co_filename).absolute() for frame, _ in traceback.walk_stack(inspect.currentframe()))
    return next(file for file in files if file.parent != Path(__file__).absolute().parent)


def _specs_folder(project: Path) -> Path:
    return Path(os.environ.get("VEILPRESS_SPECS") or project / "include" / "specs").expanduser().absolute()


def _read(file: Path) -> Dataset:
    dataset = Dataset(load_spec(file), file)
    if dataset.spec.schedule and isinstance(dataset.schedule, str):
        try:
            croniter(dataset.schedule, datetime.now(UTC)).get_next()
        except ValueError:
            raise UsageError(
                f'{file}: the schedule "{dataset.spec.schedule}" is not a cron expression that ever fires. '
                'Write it like "0 6 15 1,4,7,10 *".'
            ) from None
    return dataset
