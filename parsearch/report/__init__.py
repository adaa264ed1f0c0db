"""One offline HTML page about a search, and its plots as matplotlib figures."""

from parsearch.report.curve_plots import plot_calibration, plot_precision_recall, plot_roc
from parsearch.report.insights import plot_importances
from parsearch.report.page import write_search_report
from parsearch.report.prediction_plots import plot_confusion_matrix, plot_residuals
from parsearch.report.search_plots import plot_parameter, plot_progress, plot_timeline

__all__ = [
    "plot_calibration",
    "plot_confusion_matrix",
    "plot_importances",
    "plot_parameter",
    "plot_precision_recall",
    "plot_progress",
    "plot_residuals",
    "plot_roc",
    "plot_timeline",
    "write_search_report",
]
