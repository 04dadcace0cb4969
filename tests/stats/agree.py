"""Holds kdt-stats to SciPy and NumPy on seeded samples, and prints how many figures it checked."""
import functools

import numpy as np
from scipy import stats as reference

from launches import PHASES, launch, stats

SIZES = [(1, 1), (1, 60), (2, 9), (3, 3), (4, 4), (5, 5), (7, 6), (4, 9), (8, 30), (20, 20),
         (25, 18), (51, 50), (40, 90), (400, 300)]
rng = np.random.default_rng(1)
checked = 0


def agree(actual, expected, what, places=1e-6):
    global checked
    checked += 1
    assert (actual is None) == (expected is None), (what, actual, expected)
    assert actual is None or np.allclose(actual, expected, rtol=1e-7, atol=places), \
        (what, actual, expected)


@functools.lru_cache(maxsize=None)
def rank_sum_counts(ranks, chosen):
    """How many ways each sum of the chosen ranks has, by polynomials in big integers."""
    width = len(ranks) + 1
    ways = [1] + [0] * chosen
    for rank in ranks:
        for k in range(chosen, 0, -1):
            ways[k] += ways[k - 1] << (rank * width)
    bits = bin(ways[chosen])[:1:-1]
    return [int(bits[i:i + width][::-1], 2) for i in range(0, len(bits), width)]


def exact_p(old, new):
    ranks = reference.rankdata(np.concatenate([old, new]))
    if len(set(ranks)) == len(ranks):
        return reference.mannwhitneyu(old, new, method="exact").pvalue
    if len(ranks) <= 13 and len(old) > 1:
        # SciPy's "exact" takes no account of ties; its permutation test does.
        return reference.permutation_test(
            (ranks[:len(old)], ranks[len(old):]), lambda a, b, axis: a.sum(axis),
            vectorized=True, n_resamples=np.inf).pvalue
    counts = rank_sum_counts(tuple(int(2 * rank) for rank in ranks), len(old))
    seen = int(2 * ranks[:len(old)].sum())
    return min(1, 2 * min(sum(counts[:seen + 1]), sum(counts[seen:])) / sum(counts))


def expected_p(old, new):
    if len(old) * len(new) <= 2500:
        return exact_p(old, new)
    return reference.mannwhitneyu(old, new, method="asymptotic").pvalue


def shift_interval(old, new):
    m, n = len(old), len(new)
    if m * n <= 2500:
        counts = rank_sum_counts(tuple(range(m + n)), m)[m * (m - 1) // 2:]
        tail = np.cumsum(np.array(counts, float)) / sum(counts)
    else:
        tail = reference.norm.cdf(np.arange(m * n) + 0.5, m * n / 2,
                                  np.sqrt(m * n * (m + n + 1) / 12))
    k = np.count_nonzero(tail <= 0.025 + 1e-12)
    differences = np.sort(np.subtract.outer(new, old), axis=None)
    return differences[[k - 1, -k]] if k else None


def check_series(figures, values):
    k = np.count_nonzero(reference.binom.cdf(range(len(values)), len(values), 0.5) <= 0.025)
    agree(figures["values"], values, "values")
    agree(figures["median"], np.median(values), "median")
    agree(figures["mad"], reference.median_abs_deviation(values), "mad")
    agree([figures["min"], figures["max"]], [min(values), max(values)], "range")
    agree(figures["quartiles"], np.percentile(values, [25, 75]), "quartiles")
    agree(figures["ci95"], np.sort(values)[[k - 1, -k]] if k else None, "ci95")


def check_difference(figures, old, new):
    shift, interval = np.median(np.subtract.outer(new, old)), shift_interval(old, new)
    agree(figures["pUncorrected"], expected_p(old, new), "p", 0)
    agree(figures["shiftMs"], shift, "shift")
    agree(figures["shiftPercent"], 100 * shift / np.median(old), "percent")
    agree(figures["ci95Percent"], None if interval is None else 100 * interval / np.median(old),
          "interval")
    check_series(figures["old"], old)
    check_series(figures["new"], new)


def check_holm(phases):
    tested = sorted((one for one in phases if one["p"] is not None),
                    key=lambda one: one["pUncorrected"])
    scaled = [one["pUncorrected"] * (len(tested) - i) for i, one in enumerate(tested)]
    agree([one["p"] for one in tested], np.minimum(1, np.maximum.accumulate(scaled)), "holm", 0)


def check_comparison(m, n):
    """The total has no ties; the phases have a few, many and little else."""
    grains = np.array([1e-6, 0.5, 4, 20])
    old, new = (np.round(rng.normal(mean, 5, (size, 4)) / grains) * grains
                for size, mean in ((m, 200), (n, 200 + rng.uniform(-6, 6))))
    launches = [launch("app", build, row[0], row[1:])
                for build, rows in (("old", old), ("new", new)) for row in rows.tolist()]
    [comparison] = stats(launches, "comparison")
    series = [comparison["total"]] + [comparison["phases"][key] for key in PHASES[:3]]
    for i, figures in enumerate(series):
        check_difference(figures, old[:, i], new[:, i])
    agree(comparison["total"]["p"], comparison["total"]["pUncorrected"], "the total's p", 0)
    check_holm(comparison["phases"].values())


def check_correlation(size):
    loads = np.round(rng.uniform(5000, 20000, size), -3)
    losses = rng.poisson(loads / 8000)
    [summary] = stats([launch("app", "new", 200, sourceQuality={
        "recordsPerSecond": load, "deviceLostEventMarkerCount": loss})
        for load, loss in zip(loads.tolist(), losses.tolist())], "summary")
    rho = reference.spearmanr(loads, losses)[0]
    agree(summary["lossVersusLoad"]["spearman"], rho, "rho")
    agree(summary["lossVersusLoad"]["p"], 2 * reference.norm.sf(abs(rho) * np.sqrt(size - 1)),
          "rho's p", 0)


if __name__ == "__main__":
    for sizes in SIZES:
        check_comparison(*sizes)
    for count in 8, 20, 200:
        check_correlation(count)
    print(checked)
