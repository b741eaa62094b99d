"""Why `svrcc` trails its published error on edm. Scores go to results/edm.csv.

python benchmarks/reproduction_edm.py
"""

from records import HERE, score
from sklearn.compose import TransformedTargetRegressor
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

import mtreg
from mtreg.methods.learners.svr import PUBLISHED_GRID

RECORD = HERE / "results" / "edm.csv"
PLAIN_FOLDS = KFold(5, shuffle=True, random_state=0)


def svr_per_target() -> mtreg.models.SingleTargetRegressor:
    """The published search by scikit-learn alone, without the chain."""
    grid = [{name: [value] for name, value in each._asdict().items()} for each in PUBLISHED_GRID]
    search = GridSearchCV(SVR(), grid, cv=PLAIN_FOLDS, scoring="neg_mean_squared_error")
    scaled = TransformedTargetRegressor(search, transformer=StandardScaler())
    return mtreg.models.SingleTargetRegressor(estimator=make_pipeline(StandardScaler(), scaled))


MODELS = {
    "`svrcc:search=grid`": "svrcc:search=grid",
    "the same, with `cv=KFold(5, shuffle=True)`": mtreg.make_model(
        "svrcc", search="grid", cv=PLAIN_FOLDS
    ),
    "`svrcc:search=published`": "svrcc:search=published",
    "scikit-learn's `GridSearchCV` of an SVR per target": svr_per_target(),
}

if __name__ == "__main__":
    for label, model in MODELS.items():
        score(RECORD, "edm", label, model)
