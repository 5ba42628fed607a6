"""The diagnostic plots of a kinetic fit."""

from pathlib import Path
from typing import TYPE_CHECKING

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from survarena.report import write_page
from survarena.report.figures import data_uri
from survarena_baselines.kinetics.curves import predicted_sizes, sizes_at
from survarena_baselines.kinetics.individuals import posterior_modes
from survarena_baselines.kinetics.population import LIMIT_MM, Observations
from survarena_baselines.kinetics.simulation import simulate
from survarena_scoring.entry import Floats
from survarena_worker.paper.drawing import BLUE, GREY, ORANGE, STYLE

if TYPE_CHECKING:
    from survarena.kinetics import KineticsFit

SIMULATIONS = 200
PERCENTILES = (10, 50, 90)
MOST_POINTS = 3000


def _curve(fit: "KineticsFit", phi: Floats, since: Floats) -> Floats:
    return sizes_at(fit.population.model.kind, np.tile(phi, (len(since), 1)), since)


def _individual_fits(
    fit: "KineticsFit", data: Observations, modes: Floats, predicted: Floats
) -> str:
    """Twelve patients spread from the best fit to the worst, none picked for its looks."""
    patient = data.patient
    misfit = pd.Series((predicted - data.size) ** 2).groupby(patient).mean().sort_values()
    chosen = misfit.index[np.unique(np.linspace(0, len(misfit) - 1, 12).round().astype(int))]
    figure = Figure(figsize=(10.5, 6.2), layout="constrained")
    for place, row in enumerate(chosen, start=1):
        axes, own = figure.add_subplot(3, 4, place), patient == row
        since = np.linspace(0, data.since[own].max(), 60)
        axes.plot(data.tau[row] + since, data.ts0[row] * _curve(fit, modes[row], since), color=BLUE)
        times, sizes = np.append(0, data.since[own]), np.append(data.ts0[row], data.size[own])
        axes.plot(data.tau[row] + times, sizes, "o", color=ORANGE, markersize=4, clip_on=False)
        axes.set(title=str(fit.ids[row])[:24], ylim=(0, 1.15 * axes.get_ylim()[1]))
    figure.supxlabel("Months")
    figure.supylabel("Sum of diameters (mm)")
    return data_uri(figure)


def _observed_against_predicted(axes: Axes, data: Observations, predicted: Floats) -> None:
    shown = slice(None, None, 1 + len(predicted) // MOST_POINTS)
    axes.plot(predicted[shown], data.size[shown], ".", color=BLUE, alpha=0.35, markeredgewidth=0)
    axes.axline((0, 0), slope=1, linestyle=":", color=GREY)
    axes.set(
        title="Observed and predicted", xlabel="Individual prediction (mm)", ylabel="Observed (mm)"
    )


def _predictive_check(axes: Axes, fit: "KineticsFit", data: Observations) -> None:
    rng = np.random.default_rng(0)
    count = int(np.clip(len(data.size) // 60, 2, 8))
    bins = np.searchsorted(np.quantile(data.since, np.arange(1, count) / count), data.since)
    members = [bins == number for number in np.unique(bins)]

    def percentiles(size: Floats) -> Floats:
        return np.array(
            [np.percentile(size[rows].clip(LIMIT_MM), PERCENTILES) for rows in members]
        ).T

    trials = [
        percentiles(simulate(rng, fit.population, data, fit.covariates)[1])
        for _ in range(SIMULATIONS)
    ]
    times = [np.median(data.since[rows]) for rows in members]
    for observed, low, high in zip(
        percentiles(data.size), *np.percentile(trials, [2.5, 97.5], axis=0), strict=True
    ):
        axes.fill_between(times, low, high, color=BLUE, alpha=0.22, linewidth=0)
        axes.plot(times, observed, "o-", color=ORANGE, markersize=4)
    axes.set(
        title="Visual predictive check",
        xlabel="Months since baseline",
        ylabel="Size (mm)",
        yscale="log",
    )
    axes.yaxis.set_major_formatter("{x:g}")


def _typical_curves(axes: Axes, fit: "KineticsFit", data: Observations) -> None:
    since, means = (
        np.linspace(0, np.quantile(data.since, 0.98), 80),
        fit.population.means(len(fit.ids), fit.covariates),
    )
    levels, firsts = np.unique(fit.arms, return_index=True)
    lines = [
        axes.plot(
            since, 100 * _curve(fit, means[first], since), ("-", "--", ":", "-.")[number % 4]
        )[0]
        for number, first in enumerate(firsts)
    ]
    axes.set(
        title="Typical curve",
        xlabel="Months since baseline",
        ylabel="% of baseline",
        ylim=(0, None),
    )
    axes.legend(lines, [str(level)[:30] for level in levels])


def write_kinetics(fit: "KineticsFit", folder: Path) -> Path:
    data, summary = Observations.of(fit.scans), fit.summary
    modes = posterior_modes(fit.population, data, fit.covariates)
    predicted = predicted_sizes(fit.population.model, modes, data)
    with matplotlib.rc_context(STYLE):
        scatter, check, typical = (
            figure := Figure(figsize=(10.5, 3.5), layout="constrained")
        ).subplots(1, 3)
        _observed_against_predicted(scatter, data, predicted)
        _predictive_check(check, fit, data)
        _typical_curves(typical, fit, data)
        images = {
            "diagnostics": data_uri(figure),
            "individuals": _individual_fits(fit, data, modes, predicted),
        }
    columns = {
        key: summary[key] for key in ("population", "standard_errors", "rse_percent", "shrinkage")
    }
    tables = {
        "population": pd.DataFrame(columns).reset_index(names="parameter"),
        "patients": fit.to_frame(),
    }
    return write_page("kinetics.html", summary, tables, folder, **images)
