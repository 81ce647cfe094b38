"""The data sets on which models are measured, and the peer that they are measured against."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from veilpress.measure.rows import UNIT
from veilpress.products.model.forecaster import Forecaster
from veilpress.spec.dataset import Spec
from veilpress.spec.loading import load_spec

PRODUCT = "forecast"
_FULL_COST = {"epsilon": 4.5, "delta": 1e-6}
_MOST_CATEGORIES = 255


@dataclass(frozen=True)
class Workload:
    spec: Spec
    rows: pd.DataFrame
    """Dimensions are categorical, in the order of their code lists."""

    @classmethod
    def of(cls, spec: Spec, rows: pd.DataFrame) -> "Workload":
        rows = rows[list(spec.columns)].copy()
        for name, listed in spec.code_lists.items():
            found = rows[name].astype("category").cat.rename_categories(_as_code)
            rows[name] = found.cat.set_categories(listed.codes)
        return cls(spec, rows.dropna())

    @property
    def product(self):
        return self.spec.products[PRODUCT]

    def with_product(self, **keys) -> "Workload":
        return Workload(self.spec.changed(products={PRODUCT: self.product.model_dump() | keys}), self.rows)

    def split(self, seed: int) -> tuple["Workload", "Workload"]:
        """Four fifths of the units, and the rest. A unit is on the same side in every period."""
        ids = self.rows.index if self.spec.unit == "row" else self.rows[self.spec.unit_name]
        tested = pd.util.hash_array(ids.to_numpy(np.int64) + (seed << 32)) % 5 == 0
        return Workload(self.spec, self.rows[~tested]), Workload(self.spec, self.rows[tested])

    def snapshot(self) -> pa.Table:
        columns = {name: self.rows[name].cat.codes.astype(np.int32) for name in self.spec.code_lists}
        columns |= {name: self.rows[name].astype(float) for name in self.spec.measures}
        units = {} if self.spec.unit == "row" else {UNIT: self.rows[self.spec.unit_name]}
        return pa.table(columns | units)

    def error(self, medians: np.ndarray) -> float:
        """Over all rows, with no cap and no clamping."""
        return float(np.abs(self.rows[self.product.target].to_numpy() - medians).mean())

    def score(self, files) -> tuple[float, float]:
        """A released model's mean absolute error, and the share of rows within its range."""
        forecaster, snapshot = Forecaster.from_files(files), self.snapshot()
        levels = np.stack([each.feature.levels(snapshot[each.feature.name].to_numpy()) for each in forecaster.inputs])
        low, middle, high = forecaster.forecast.at(levels)
        truth = self.rows[self.product.target].to_numpy()
        return self.error(middle), float(((low <= truth) & (truth <= high)).mean())


def boosted_error(train: Workload, test: Workload) -> float:
    """Of HistGradientBoosting without privacy, fitted to the median of the log, on all rows of all training units."""
    from sklearn.ensemble import HistGradientBoostingRegressor

    product = train.product
    target = np.log(train.rows[product.target].clip(*train.spec.measures[product.target].bounds))

    def inputs(rows: pd.DataFrame) -> pd.DataFrame:
        frame = rows[list(product.features)].copy()
        for name, listed in train.spec.code_lists.items():
            codes = rows[name].cat.codes.to_numpy()
            for level, parents in listed.parents.items():
                frame[level] = pd.Categorical(parents).take(codes)
            if len(listed) > _MOST_CATEGORIES:
                # It takes no more categories. So it gets the commonest ones, and the mean pay of each code.
                groups = target.groupby(train.rows[name], observed=False)
                means = (groups.sum() + 5 * target.mean()) / (groups.size() + 5)
                frame[f"{name}_mean"] = means.to_numpy()[codes]
                commonest = list(groups.size().nlargest(_MOST_CATEGORIES - 1).index)
                frame[name] = rows[name].cat.set_categories(commonest)
        return frame

    peer = HistGradientBoostingRegressor(
        loss="absolute_error", learning_rate=0.15, max_iter=200, max_leaf_nodes=63, early_stopping=True, random_state=0
    )
    return test.error(np.exp(peer.fit(inputs(train.rows), target).predict(inputs(test.rows))))


def payroll(folder: Path, period: str) -> Workload:
    return Workload.of(load_spec(folder / "market_value.yaml"), pd.read_parquet(folder / f"{period}.parquet"))


def illinois(folder: Path) -> Workload:
    """School staff in 2012. The unit is the district."""
    rows = pd.read_parquet(folder / "pay_illinois_schools_2009_2012.parquet").query("period == '2012' and salary > 0")
    measures = {"experience_years": (0, 45), "percent_time": (0, 100)}
    return _real(rows, "employer_id", ["position", "assignment", "degree", "full_time"], measures)


def acs(folder: Path) -> Workload:
    """Government employees. The unit is the person."""
    rows = pd.read_parquet(folder / "wage_acs2018_government.parquet")
    measures = {"age": (18, 65), "education_level": (1, 24), "hours_worked": (0, 99)}
    return _real(rows, None, ["occupation", "industry", "economic_region", "weeks_worked", "citizenship"], measures)


def _real(rows: pd.DataFrame, unit: str | None, dimensions: list[str], measures: dict) -> Workload:
    """These files come without their agencies' code lists, so the codes in them stand in. No release may do that."""
    columns = {name: {"role": "dimension", "codes": sorted(map(_as_code, rows[name].unique()))} for name in dimensions}
    columns |= {name: {"role": "measure", "bounds": bounds} for name, bounds in measures.items()}
    product = {"kind": "model", "cost": _FULL_COST, "target": "salary", "features": list(columns)}
    columns["salary"] = {"role": "measure", "bounds": (1000, 500_000), "scale": "log"}
    spec = {
        "version": 1,
        "name": "real",
        "period": "year",
        "unit": None if unit else "row",
        "source": {"path": "unused.parquet"},
        "columns": columns | ({unit: {"role": "unit"}} if unit else {}),
        "budget": {"account": "real", "caps": [_FULL_COST]},
        "products": {PRODUCT: product},
    }
    return Workload.of(Spec.model_validate(spec), rows)


def _as_code(value) -> str:
    return str(value).lower() if isinstance(value, bool | np.bool_) else str(value)
