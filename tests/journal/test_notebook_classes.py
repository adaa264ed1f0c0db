from sklearn.datasets import load_iris
from sklearn.tree import DecisionTreeClassifier

from parsearch import GridSearchCV


def test_a_class_that_came_back_from_a_worker_still_resumes(tmp_path):
    class Unweighted(DecisionTreeClassifier):
        def fit(self, X, y, check_input=True):
            return super().fit(X, y)

    def resumed():
        search = GridSearchCV(Unweighted(random_state=0), {"max_depth": [1, 2]}, journal=tmp_path / "journal")
        return search.fit(*load_iris(return_X_y=True)).work_.resumed

    assert [resumed(), resumed()] == [0, 10]
