"""One offline HTML page about a search, and its plots as matplotlib figures."""

from parsearch.report.page import write_search_report
from parsearch.report.prediction_plots import plot_confusion_matrix, plot_residuals
from parsearch.report.search_plots import plot_parameter, plot_progress, plot_timeline

__all__ = [
    "plot_confusion_matrix",
    "plot_parameter",
    "plot_progress",
    "plot_residuals",
    "plot_timeline",
    "write_search_report",
]
