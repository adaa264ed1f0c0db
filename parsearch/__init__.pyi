# The public names. Editors read this file, and so does __init__.py, to import each name on first use.
from typing import Any

from parsearch.compare.compare_searches import compare_searches as compare_searches
from parsearch.core.history import History as History
from parsearch.core.remote import RemoteData as RemoteData
from parsearch.ensemble.bagging import BaggingClassifier as BaggingClassifier
from parsearch.ensemble.bagging import BaggingRegressor as BaggingRegressor
from parsearch.ensemble.fit_ensemble import fit_ensemble as fit_ensemble
from parsearch.executors.dask.remote import read_on_workers as read_on_workers
from parsearch.executors.kubernetes.cluster import kubernetes_cluster as kubernetes_cluster
from parsearch.executors.kubernetes.errors import KubernetesError as KubernetesError
from parsearch.journal.store import JournalError as JournalError
from parsearch.journal.store import read_journal as read_journal
from parsearch.planning.explain import Explanation as Explanation
from parsearch.report.cost import SearchComparison as SearchComparison
from parsearch.results.corrected_score import CorrectedScore as CorrectedScore
from parsearch.results.out_of_fold import OutOfFold as OutOfFold
from parsearch.results.simplest import OneStandardError as OneStandardError
from parsearch.results.simplest import one_standard_error as one_standard_error
from parsearch.search.bayes import BayesSearchCV as BayesSearchCV
from parsearch.search.grid import GridSearchCV as GridSearchCV
from parsearch.search.grid import RandomizedSearchCV as RandomizedSearchCV
from parsearch.search.halving import HalvingGridSearchCV as HalvingGridSearchCV
from parsearch.search.halving import HalvingRandomSearchCV as HalvingRandomSearchCV
from parsearch.search.minimize import MinimizeResult as MinimizeResult
from parsearch.search.minimize import minimize as minimize
from parsearch.sharing.registry import sharing_rule as sharing_rule
from parsearch.sharing.rule import SharingRule as SharingRule
from parsearch.spaces.defaults import default_space as default_space
from parsearch.spaces.dimensions import Categorical as Categorical
from parsearch.spaces.dimensions import Integer as Integer
from parsearch.spaces.dimensions import Real as Real
from parsearch.tracking.aggregator import Result as Result
from parsearch.tracking.aggregator import Standing as Standing
from parsearch.tracking.candidates import CandidateResult as CandidateResult
from parsearch.tracking.work import Work as Work
from parsearch.validation.cross_val_predict import cross_val_predict as cross_val_predict
from parsearch.validation.cross_validate import cross_val_score as cross_val_score
from parsearch.validation.cross_validate import cross_validate as cross_validate
from parsearch.validation.curves import learning_curve as learning_curve
from parsearch.validation.curves import validation_curve as validation_curve
from parsearch.validation.evaluate import evaluate as evaluate
from parsearch.validation.evaluation_result import Evaluation as Evaluation
from parsearch.validation.holdout import Holdout as Holdout
from parsearch.validation.permutations import permutation_test_score as permutation_test_score

__version__: str

# The other names of sklearn.model_selection, which has no annotations.
def __getattr__(name: str) -> Any: ...
