"""Holds kdt-stats to SciPy and NumPy on seeded samples, and prints how many figures it checked."""
import functools
import itertools

import numpy as np
from scipy import stats as reference

from launches import PHASES, launch, metric, run, stats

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


def fisher(a, m, b, n):
    return reference.fisher_exact([[b, n - b], [a, m - a]], alternative="greater")[1]


def check_fisher():
    cases = [(0, 20, 5, 20), (2, 9, 3, 30), (4, 10, 1, 10), (0, 300, 40, 200), (30, 400, 50, 390)]
    launches = [launch(str(i), build,
                       None if k < failed else 200 + k % 7 + 100 * (k >= runs - slow))
                for i, (a, m, b, n) in enumerate(cases)
                for build, failed, runs, slow in (("old", a, m, 0), ("new", b, n, 4))
                for k in range(runs)]
    for (a, m, b, n), comparison in zip(cases, stats(launches, "comparison")):
        agree(comparison["failedP"], fisher(a, m, b, n), "failed runs", 0)
        agree(comparison["total"]["slowTail"]["p"], fisher(0, m - a, 4, n - b), "slow tail", 0)


def check_metric(size):
    """Two processes, each on a line of its own with the same slope."""
    times = np.cumsum(rng.uniform(0.5, 1.5, size))
    later = np.arange(size) >= size // 3
    values = 8e7 + rng.uniform(100, 9000) * times - 5e6 * later
    [series] = run([metric("c", "m", times[i], values[i], pid=400 + int(later[i]))
                    for i in rng.permutation(size)], "series")
    agree([series[key] for key in ("min", "p5", "median", "p90", "p95", "max")],
          np.percentile(values, [0, 5, 50, 90, 95, 100]), "percentiles")
    agree([series["mean"], series["sum"]], [values.mean(), values.sum()], "mean and sum")
    model = np.column_stack([times, later, ~later])
    agree(series["slope"], np.linalg.lstsq(model, values, rcond=None)[0][0], "slope")


def check_metric_holm():
    values = rng.normal([[[100]] * 3, [[101], [104], [109]]], 3, (2, 3, 8))
    [comparison] = stats([metric(f"{side} {i}", f"m{k}", 1, values[side, k, i],
                                 labels={"build": build})
                          for side, build in enumerate(("old", "new"))
                          for k in range(3) for i in range(8)],
                         "comparison", "--on=m0", "--on=m1", "--on=m2")
    for k, figures in enumerate(comparison["on"]):
        agree(figures["pUncorrected"], expected_p(values[0, k], values[1, k]), "a metric's p", 0)
    check_holm(comparison["on"])


def check_change(before, after, step):
    nights = 400 * rng.normal([1] * before + [step] * after, 0.004)
    [trend] = run([launch("app", "new", ms, hostTime=86400 * i) for i, ms in enumerate(nights)],
                  "trend", "--trend")
    [change] = trend["changes"]
    old, new = nights[:before], nights[before:]
    agree(change["p"], reference.ttest_ind(np.log(old), np.log(new))[1] * (len(nights) - 3),
          "a change's p", 0)
    agree(change["shiftMs"], np.median(new) - np.median(old), "a change's shift")


def yuen(old, new, noise):
    """SciPy's statistic, with the noise added to its standard error."""
    t = reference.ttest_ind(new, old, equal_var=False, trim=0.1, axis=-1)[0]
    difference = reference.trim_mean(new, 0.1, axis=-1) - reference.trim_mean(old, 0.1, axis=-1)
    return difference / np.hypot(difference / t, noise)


def check_blame(m, n):
    """Westfall and Young's p over every deal, and a shift of Hodges and Lehmann."""
    values = rng.normal(30, 3, (6, m + n))
    values[:2, m:] += [[16], [11]]
    [comparison] = stats([launch("app", "old" if i < m else "new", 200 if i < m else 227, why={
        "loads": {"quality": "candidate",
                  "items": [{"image": str(k), "ms": ms} for k, ms in enumerate(row)]}})
        for i, row in enumerate(values.T.tolist())], "comparison")
    deals = np.array([[*old, *(i for i in range(m + n) if i not in old)]
                      for old in itertools.combinations(range(m + n), m)])
    t = yuen(values[:, deals[:, :m]], values[:, deals[:, m:]], 200 * 0.005 / 2)
    order = np.argsort(t[:, 0])
    counted = (np.maximum.accumulate(t[order]) >= t[order, :1]).mean(axis=1)
    p = dict(zip(map(str, order[::-1]), np.maximum.accumulate(counted[::-1])))
    expected = {key for key in p if p[key] < 0.02}
    assert expected and {one["name"] for one in comparison["blame"]} == expected
    for one in comparison["blame"]:
        row = values[int(one["name"])]
        agree(one["p"], p[one["name"]], "blame's p", 0)
        agree(one["shiftMs"], np.median(np.subtract.outer(row[m:], row[:m])), "blame's shift")


if __name__ == "__main__":
    for sizes in SIZES:
        check_comparison(*sizes)
    for count in 8, 20, 200:
        check_correlation(count)
    check_fisher()
    for count in 7, 1000, 20000:
        check_metric(count)
    check_metric_holm()
    for case in (4, 4, 1.05), (15, 15, 1.02), (20, 8, 0.5), (200, 165, 1.01):
        check_change(*case)
    for sizes in (5, 5), (6, 6), (11, 3):
        check_blame(*sizes)
    print(checked)
