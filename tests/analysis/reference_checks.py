"""For each reference case of the analyses, our values under the keys that the case expects."""

import numpy as np


def _covariance(method):
    return lambda frame, case: {"cov": frame.sym.cov(method), "cor": frame.sym.corr(method)}


def _mean_and_variance(frame, case):
    table = frame.sym.describe()
    return {"mean": table["mean"], "var": table["std"] ** 2}


def _quantile_eigenvalues(frame, case):
    count, quantiles = (
        len(case["expected"]["eigenvalues"]),
        case["source"]["arguments"]["quantiles"],
    )
    return {"eigenvalues": frame.sym.pca(count, "quantiles", quantiles=quantiles).eigenvalues}


def _center_eigenvalues(frame, case):
    return {"eigenvalues": frame.sym.pca(frame.shape[1], "centers").eigenvalues}


def bounds(table):
    """The lower and the upper bounds of a frame of intervals, as matrices."""
    return (
        np.column_stack([table[name].sym.lower for name in table]),
        np.column_stack([table[name].sym.upper for name in table]),
    )


def _interval_scores(method):
    def check(frame, case):
        lower, upper = bounds(frame.sym.pca(frame.shape[1], method).scores)
        theirs = np.add(case["expected"]["scores_lo"], case["expected"]["scores_hi"])
        same = ((lower + upper) * theirs).sum(axis=0) > 0
        return {
            "scores_lo": np.where(same, lower, -upper),
            "scores_hi": np.where(same, upper, -lower),
        }

    return check


def _terms(fit, part):
    return [fit.intercept[part], *fit.coefficients[part]]


def _center(frame, case):
    return {"coef": _terms(frame.sym.regress(frame.columns[0], method="center"), "center")}


def _center_range(frame, case):
    fit = frame.sym.regress(frame.columns[0], method="center_range")
    return {
        "center_coef": _terms(fit, "center"),
        "radius_coef": _terms(fit, "radius"),
        "fitted": np.hstack(bounds(fit.predict(frame).to_frame())),
    }


def _two_components(frame, case):
    fit = frame.sym.regress(frame.columns[0], method="two_component")
    return {
        "intercept": fit.intercept["mean"],
        "mean_coef": fit.coefficients["mean"],
        "centered_coef": fit.coefficients["shape"],
    }


CHECKS = {
    "cov_cor": _covariance("wasserstein"),
    "cov_billard2008": _covariance("billard"),
    "mean_var_bertrand_goupil": _mean_and_variance,
    "multiple_pca_eigenvalues": _quantile_eigenvalues,
    "pca_centers": _interval_scores("centers"),
    "pca_centers_eigenvalues": _center_eigenvalues,
    "pca_vertices": _interval_scores("vertices"),
    "regression_cm": _center,
    "regression_crm": _center_range,
    "regression_two_components": _two_components,
}
