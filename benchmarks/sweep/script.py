"""The pandas and scikit-learn script that a user would write in place of the ``parsearch`` command.

    python -m benchmarks.sweep.script run TABLE FOLDER MODEL
    python -m benchmarks.sweep.script predict TABLE FOLDER

It tries the command's own grid. So that the scores can be compared, it reads the command's training rows from
``train.npy`` beside the table. It writes no report, and gives no interval.
"""

import json
import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd


def run(path: Path, folder: Path, name: str) -> None:
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.model_selection import GridSearchCV, StratifiedKFold
    from sklearn.pipeline import Pipeline, make_pipeline
    from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

    X = pd.read_csv(path)
    y, train = X.pop("target"), np.load(path.with_name("train.npy"))
    numbers = list(X.select_dtypes("number"))
    categories = list(X.drop(columns=numbers))
    if name == "linear":
        from sklearn.linear_model import LogisticRegression

        model, grid = LogisticRegression(max_iter=500), {"C": [0.01, 1, 100]}
        encode = OneHotEncoder(handle_unknown="ignore")
        fill = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    else:
        from sklearn.ensemble import HistGradientBoostingClassifier

        model = HistGradientBoostingClassifier(categorical_features=[0, 1], early_stopping=False)
        grid = {"learning_rate": [0.04, 0.1], "max_leaf_nodes": [8, 31], "max_iter": [50, 100, 200, 300]}
        encode, fill = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan), "passthrough"
    prepare = make_column_transformer((encode, categories), (fill, numbers), sparse_threshold=0)
    search = GridSearchCV(
        Pipeline([("prepare", prepare), ("model", model)]),
        {f"model__{key}": values for key, values in grid.items()},
        cv=StratifiedKFold(3, shuffle=True, random_state=0),
        n_jobs=-1,
    ).fit(X.iloc[train], y.iloc[train])
    score = search.score(X.drop(index=train), y.drop(index=train))
    folder.mkdir()
    joblib.dump(search.best_estimator_, folder / "model.joblib")
    pd.DataFrame(search.cv_results_).to_csv(folder / "results.csv")
    (folder / "summary.json").write_text(
        json.dumps({"cv_score": search.best_score_, "holdout": {"score": score}})
    )


def predict(path: Path, folder: Path) -> None:
    predictions = joblib.load(folder / "model.joblib").predict(pd.read_csv(path))
    pd.DataFrame({"prediction": predictions}).to_csv(folder / "predictions.csv", index=False)


if __name__ == "__main__":
    action, table, out, *rest = sys.argv[1:]
    {"run": run, "predict": predict}[action](Path(table), Path(out), *rest)
