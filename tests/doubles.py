"""Estimators that record what happens to them in a file, so that every process's work can be counted."""

import os
import time
from pathlib import Path

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin


def note(log, text):
    with open(log, "a") as file:
        file.write(f"{text}\n")


def notes(log):
    return Path(log).read_text().splitlines()


class NotedScaler(TransformerMixin, BaseEstimator):
    def __init__(self, log=os.devnull, label="scale", factor=1.0):
        self.log = log
        self.label = label
        self.factor = factor

    def fit(self, X, y=None):
        note(self.log, f"{self.label} {self.factor}")
        self.mean_ = np.mean(X, axis=0)
        return self

    def transform(self, X):
        return (X - self.mean_) * self.factor


class NotedSleeper(RegressorMixin, BaseEstimator):
    def __init__(self, log=os.devnull, seconds=0.0, level=0.0):
        self.log = log
        self.seconds = seconds
        self.level = level

    def fit(self, X, y):
        note(self.log, f"start {os.getpid()}")
        time.sleep(self.seconds)
        note(self.log, f"end {os.getpid()}")
        self.mean_ = np.mean(y) + self.level
        return self

    def predict(self, X):
        return np.full(len(X), self.mean_)
