"""Naive Bayes: one set of counts, smoothed in each way."""

from collections.abc import Iterator, Sequence

import numpy as np
from sklearn import naive_bayes
from sklearn.utils import check_array

from parsearch.core.protocols import UntypedEstimator
from parsearch.core.specs import replaced
from parsearch.sharing.rule import SharingRule, Training, Variant


class OneCount(SharingRule):
    parameters = ("alpha", "force_alpha", "fit_prior", "norm")
    check_rows = 1000

    def fit(self, variants: Sequence[UntypedEstimator], training: Training) -> Iterator[Variant]:
        fitted, seconds = training.fit(variants[0])
        yield Variant(0, fitted, seconds)
        for position, variant in enumerate(variants[1:], start=1):
            model = replaced(fitted, **vars(variant))
            model._update_feature_log_prob(model._check_alpha())
            model._update_class_log_prior(class_prior=model.class_prior)
            yield Variant(position, model, seconds)


class OneVariance(SharingRule):
    parameters = ("var_smoothing",)
    check_rows = 1000

    def fit(self, variants: Sequence[UntypedEstimator], training: Training) -> Iterator[Variant]:
        fitted, seconds = training.fit(replaced(variants[0], var_smoothing=0.0))
        widest = np.var(check_array(training.X), axis=0).max()
        for position, variant in enumerate(variants):
            epsilon, variances = variant.var_smoothing * widest, fitted.var_.copy()
            variances += epsilon
            yield Variant(
                position, replaced(fitted, **vars(variant), epsilon_=epsilon, var_=variances), seconds
            )


RULES = {
    naive_bayes.GaussianNB: (OneVariance(),),
    **dict.fromkeys(
        (
            naive_bayes.MultinomialNB,
            naive_bayes.ComplementNB,
            naive_bayes.BernoulliNB,
            naive_bayes.CategoricalNB,
        ),
        (OneCount(),),
    ),
}
