"""Labels and ratings from raters who judge the same items."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import expit
from sklearn.metrics import cohen_kappa_score

import tamis
from tamis import RobustLabels, RobustRatings, simulate
from tamis._statistics.raters import rings
from tamis._statistics.raters.rings import Search

FAMILIES = {RobustLabels: simulate.answers, RobustRatings: simulate.ratings}
both = pytest.mark.parametrize("kind", FAMILIES)


def fit(kind, data, gold=None, **settings):
    return kind(**settings).fit(data.X, sources=data.sources, items=data.items, gold=gold)


def rows(data, index):
    return replace(data, X=data.X[index], sources=data.sources[index], items=data.items[index])


def result(model):
    return model.probabilities_ if isinstance(model, RobustLabels) else model.ratings_


def error(model, data):
    truth = data.truth[model.items_]
    if isinstance(model, RobustLabels):
        return np.mean(model.labels_ != truth)
    return np.sqrt(np.mean((model.ratings_ - truth) ** 2))


def assert_near_the_oracle(model, data):
    assert error(model, data) <= 1.1 * error(fit(type(model), rows(data, data.good_rows)), data) + 0.01
    assert not model.audit_.flagged[~data.bad].any()


def gold_for(data, n_items):
    return np.where(data.items < n_items, data.truth[data.items], np.nan)


@both
@pytest.mark.parametrize(
    "attack",
    [
        {},
        {"bad_share": 0.45},
        {"strength": 0.8},
        {"n_blocs": 2},
        {"attack": "target", "strength": 0.3},
        {"attack": "constant"},
        {"attack": "guess", "bad_share": 0.6},
        {"n_sources": 5, "per_item": 5, "n_items": 100, "bad_share": 0.4},
        {"n_sources": 150, "per_item": 150, "n_items": 30},
    ],
    ids=str,
)
def test_bad_raters_are_flagged_and_cost_nothing(kind, attack):
    data = FAMILIES[kind](**{"bad_share": 0.3} | attack)
    model = fit(kind, data)
    assert_near_the_oracle(model, data)
    assert model.audit_.flagged[data.bad].mean() >= 0.9


@both
def test_each_ring_is_named_with_its_evidence(kind):
    data = FAMILIES[kind](bad_share=0.4, n_blocs=2, per_item=15)
    audit = fit(kind, data).audit_
    found = sorted(np.flatnonzero(bloc > 0.5).tolist() for bloc in audit.blocs)
    assert found == [half.tolist() for half in np.split(np.flatnonzero(data.bad), 2)]
    assert all(reason.startswith("agrees with 7 others on") for reason in audit.reason[data.bad])


def test_many_classes_with_few_answers_each():
    data = simulate.answers(n_classes=10, n_items=100, bad_share=0.3)
    assert_near_the_oracle(fit(RobustLabels, data), data)


def test_hard_items_are_no_ring_unless_the_user_rules_them_out():
    data = simulate.answers(hard_share=0.4, skill=0.9, per_item=20)
    assert fit(RobustLabels, data).audit_.verdict == "consistent"
    faint = simulate.answers(hard_share=0, bad_share=0.3, attack="target", strength=0.05, n_items=1500)
    assert [len(fit(RobustLabels, faint, heterogeneity=h).audit_.blocs) for h in ("auto", 0)] == [0, 1]


def test_a_skilled_minority_is_followed():
    data, rng = simulate.answers(skill=0.95, hard_share=0, bad_share=0.75), np.random.default_rng(1)
    weak = np.where(rng.random(len(data.X)) < 0.25, data.truth[data.items], rng.integers(3, size=len(data.X)))
    model = fit(RobustLabels, replace(data, X=np.where(data.good_rows, data.X, weak)))
    assert not model.audit_.blocs
    assert model.skill_[~data.bad].min() > model.skill_[data.bad].max()
    assert error(model, data) < np.mean(model.pooled_ != data.truth) / 2


@both
@pytest.mark.parametrize("attack", ["copy", "target"])
@pytest.mark.parametrize("witness", ["gold", "trusted"])
def test_gold_or_trusted_raters_settle_a_bad_majority(kind, attack, witness):
    data = FAMILIES[kind](bad_share=0.65, attack=attack)
    known = {"gold": gold_for(data, 25), "trusted": np.flatnonzero(~data.bad)[:2]}
    assert error(fit(kind, data), data) > 0.5
    assert_near_the_oracle(fit(kind, data, **{witness: known[witness]}), data)


@both
def test_a_dozen_gold_items_usually_settle_a_bad_majority(kind):
    crowds = [FAMILIES[kind](bad_share=0.65, random_state=seed) for seed in range(8)]
    assert sum(error(fit(kind, data, gold_for(data, 12)), data) > 0.5 for data in crowds) <= 1


@pytest.mark.parametrize("forge", [np.negative, np.ones_like])
@pytest.mark.parametrize("witness", ["gold", "trusted"])
def test_witnesses_settle_a_majority_that_reverses_or_ignores_the_scale(forge, witness):
    data = simulate.ratings(bad_share=0.65, strength=0)
    data = replace(data, X=np.where(data.good_rows, data.X, forge(data.X)))
    known = {"gold": gold_for(data, 25), "trusted": np.flatnonzero(~data.bad)[:1]}
    assert_near_the_oracle(fit(RobustRatings, data, **{witness: known[witness]}), data)


def test_a_majority_that_agrees_like_copiers_leaves_the_verdict_open():
    assert fit(RobustLabels, simulate.answers(bad_share=0.65)).audit_.verdict == "inconclusive"


def test_one_slip_is_no_scatter():
    data = simulate.ratings(noise=0.3)
    data.X[np.argmax(data.sources == 0)] += 12
    assert not fit(RobustRatings, data).audit_.flagged.any()


@both
def test_a_ring_of_nearly_half_leaves_the_verdict_open(kind):
    assert fit(kind, FAMILIES[kind](41, bad_share=0.49)).audit_.verdict == "inconclusive"


@both
def test_honest_crowds_are_seldom_flagged_and_intervals_cover(kind):
    covered, alarms = [], 0
    for seed in range(60):
        data = FAMILIES[kind](20, n_items=200, per_item=6, random_state=seed)
        model = fit(kind, data)
        (low, high), truth = model.confidence_interval(0.9), 1 / 3 if kind is RobustLabels else data.truth
        covered.append(np.mean((low < truth) & (truth < high)))
        alarms += model.audit_.flagged.any()
    assert 0.85 <= np.mean(covered) <= 0.96
    assert alarms <= 3


def test_a_hard_task_is_not_the_raters_fault():
    alarms = 0
    for seed in range(20):
        data, rng = simulate.answers(n_classes=2, random_state=seed), np.random.default_rng(seed + 100)
        answers = data.truth[data.items] ^ (rng.random(len(data.X)) < 0.35)
        alarms += fit(RobustLabels, replace(data, X=answers)).audit_.flagged.any()
    assert alarms <= 1


def binary_crowd(seed, *, accuracy, rare_share=0.5, **design):
    """Raters who are all equally accurate. The bad ones copy a guesser."""
    data, rng = simulate.answers(n_classes=2, random_state=seed, **design), np.random.default_rng(seed + 100)
    truth = 1 * (rng.random(len(data.truth)) < rare_share)
    honest = truth[data.items] ^ (rng.random(len(data.X)) > accuracy)
    return replace(data, X=np.where(data.good_rows, honest, data.X), truth=truth)


def test_luck_is_not_taken_for_skill_in_a_weak_sparse_crowd():
    losses = []
    for seed in range(10):
        data = binary_crowd(seed, accuracy=0.7, n_sources=100, n_items=1000, per_item=3)
        model = fit(RobustLabels, data)
        losses.append(error(model, data) - np.mean(model.pooled_ != data.truth))
    assert np.mean(losses) < 0.01


def test_copiers_do_not_pass_for_experts_where_a_class_is_rare():
    for seed in range(3):
        data = binary_crowd(seed, accuracy=0.75, rare_share=0.15, n_sources=50, per_item=7, bad_share=0.3)
        assert_near_the_oracle(fit(RobustLabels, data), data)


def test_meeting_few_items_of_a_rare_class_is_no_fault():
    design = {"n_sources": 50, "n_items": 1000, "per_item": 5}
    crowds = (binary_crowd(seed, accuracy=0.9, rare_share=0.05, **design) for seed in range(20))
    assert sum(fit(RobustLabels, data).audit_.flagged.any() for data in crowds) <= 1


def test_a_shares_interval_allows_for_unknown_error_rates():
    crowds = (binary_crowd(seed, accuracy=0.75, rare_share=0.3, per_item=3) for seed in range(40))
    intervals = [fit(RobustLabels, data).confidence_interval() for data in crowds]
    assert np.mean([low[1] < 0.3 < high[1] for low, high in intervals]) >= 0.9


def test_experts_among_guessers_are_no_ring_for_erring_on_hard_items():
    data = simulate.answers(n_classes=4, per_item=20, bad_share=0.6, attack="guess")
    rng, truth = np.random.default_rng(1), data.truth[data.items]
    is_right = rng.random(len(truth)) < expit(rng.normal(2, 2.5, 500))[data.items]
    honest = np.where(is_right, truth, (truth + rng.integers(1, 4, len(truth))) % 4)
    data = replace(data, X=np.where(data.good_rows, honest, data.X))
    assert_near_the_oracle(fit(RobustLabels, data), data)


@both
def test_a_ring_is_grown_on_a_sample_and_judged_on_every_item(kind, monkeypatch):
    data = FAMILIES[kind](bad_share=0.3, n_items=1000, strength=0.9)
    whole = fit(kind, data)
    monkeypatch.setattr(rings, "SAMPLE", 1000)
    sampled = fit(kind, data)
    assert result(sampled) == pytest.approx(result(whole))
    assert sampled.audit_.score[data.bad] == pytest.approx(whole.audit_.score[data.bad], rel=0.1)


def test_skill_is_kappa_and_confusion_has_a_row_per_true_class():
    data = simulate.answers(10, per_item=6, n_items=2000, hard_share=0)
    data.X[(data.sources == 0) & (data.truth[data.items] == 1)] = 2
    model = fit(RobustLabels, data)
    own = [data.sources == rater for rater in range(10)]
    kappas = [cohen_kappa_score(data.X[mine], data.truth[data.items[mine]]) for mine in own]
    assert model.skill_ == pytest.approx(kappas, abs=0.04)
    assert model.confusion_[0, 1, 2] > 0.9
    assert model.confusion_.sum(axis=2) == pytest.approx(1)
    assert model.probabilities_.sum(axis=1) == pytest.approx(1)


def test_biases_are_found_and_gold_corrects_the_crowds_own():
    data, biases = simulate.ratings(bias=0), np.linspace(-0.5, 0.5, 40)
    biased = replace(data, X=data.X + biases[data.sources] + 1)
    assert fit(RobustRatings, biased).bias_ == pytest.approx(biases, abs=0.2)
    model = fit(RobustRatings, biased, gold_for(data, 50))
    assert model.ratings_[:50].tolist() == data.truth[:50].tolist()
    assert np.mean(model.ratings_ - data.truth) == pytest.approx(0, abs=0.1)


@pytest.mark.parametrize("factor", [10, 1e300])
def test_ratings_in_another_unit_do_no_harm(factor):
    data = simulate.ratings(bad_share=0.2, strength=0)
    wild = replace(data, X=np.where(data.good_rows, data.X, factor * data.X))
    assert_near_the_oracle(fit(RobustRatings, wild), data)


@both
def test_repeating_answers_buys_no_influence(kind):
    data = FAMILIES[kind](n_items=100)
    repeated = rows(data, np.r_[np.arange(len(data.X)), np.tile(np.flatnonzero(data.sources == 0), 50)])
    assert result(fit(kind, repeated)) == pytest.approx(result(fit(kind, data)))


def test_a_raters_different_labels_share_its_vote():
    model = RobustLabels().fit(list("abbbaa"), sources=list("xxxxyz"), items=[0] * 6)
    assert model.pooled_.tolist() == model.labels_.tolist() == ["a"]
    assert model.audit_.n_rows.tolist() == [4, 1, 1]


def test_labels_keep_their_kind():
    data, names = simulate.answers(n_items=50), np.array([("cat", 1), "dog", 3.5], dtype=object)
    model = fit(RobustLabels, replace(data, X=names[data.X]))
    assert model.labels_.tolist() == names[fit(RobustLabels, data).labels_].tolist()


@both
def test_a_lone_newcomer_is_seen_to_be_in_a_fitted_ring(kind):
    data = FAMILIES[kind](bad_share=0.3, attack="target", strength=0.2)
    newcomers = [np.flatnonzero(data.bad)[0], np.flatnonzero(~data.bad)[0]]
    new = np.isin(data.sources, newcomers)
    model = fit(kind, rows(data, ~new))
    audit = model.screen(data.X[new], sources=data.sources[new], items=data.items[new])
    assert audit.source[audit.flagged].tolist() == newcomers[:1]
    assert audit.reason[audit.flagged][0].startswith("agrees with 11 others")
    assert (
        model.screen(data.X[new], sources=data.sources[new], items=data.items[new] + 999).verdict
        == "inconclusive"
    )


@both
@pytest.mark.parametrize("engine", [pd.DataFrame, pl.DataFrame])
def test_a_frame_has_gold_and_gaps(kind, engine):
    data = FAMILIES[kind](n_items=60)
    gold, items = gold_for(data, 10), [None, *data.items[1:].tolist()]
    frame = engine({"who": data.sources, "what": items, "x": data.X, "truth": gold})
    model = kind().fit_frame(frame, source="who", item="what", value="x", gold="truth")
    assert result(model) == pytest.approx(result(fit(kind, rows(data, slice(1, None)), gold[1:])))
    assert model.audit_.dropped == {"no item": 1}


@both
@pytest.mark.parametrize("lack", ["a second answer", "a second rater", "a second value"])
def test_too_little_to_compare_keeps_the_answers(kind, lack):
    data = FAMILIES[kind](n_items=60, per_item=1 if lack != "a second value" else 5)
    change = {"a second rater": {"sources": 0 * data.sources}, "a second value": {"X": 0 * data.X}}
    model = fit(kind, replace(data, **change.get(lack, {})))
    assert model.audit_.verdict == "inconclusive"
    assert not model.audit_.flagged.any()
    assert (model.labels_ if kind is RobustLabels else model.ratings_) == pytest.approx(model.pooled_)


def test_items_with_one_answer_keep_it_beside_a_few_with_two():
    data = simulate.answers(n_items=400, per_item=2)
    data = rows(data, (data.items < 60) | (np.arange(800) % 2 == 0))
    model = fit(RobustLabels, data)
    assert np.mean(model.labels_ == model.pooled_) > 0.9
    assert np.median(model.probabilities_.max(axis=1)) < 0.9


@both
def test_groups_that_share_no_item(kind):
    data = FAMILIES[kind]()
    model = fit(kind, replace(data, sources=data.sources + 40 * (data.items % 2)))
    assert error(model, data) < 1.2 * error(fit(kind, data), data)
    assert not model.audit_.flagged.any()


def test_an_item_of_removed_raters_alone_is_unknown():
    for kind, family in FAMILIES.items():
        data = family(bad_share=0.3)
        model = fit(kind, rows(data, ~(data.good_rows & (data.items == 0))))
        if kind is RobustLabels:
            assert model.probabilities_[0] == pytest.approx(model.shares_, abs=0.01)
        else:
            assert [end[0] for end in model.confidence_interval()] == [-np.inf, np.inf]


def test_a_gold_label_that_nobody_gave_is_a_class():
    data = simulate.answers(n_items=60)
    model = fit(RobustLabels, data, np.where(data.items == 0, 7, gold_for(data, 5)))
    assert (model.classes_.tolist(), model.labels_[0]) == ([0, 1, 2, 7], 7)
    assert model.classes_.dtype.kind == "i"


@pytest.mark.parametrize(
    ("kind", "change", "message"),
    [
        (RobustLabels, lambda data: {"gold": data.X}, "contradict each other on item"),
        (RobustRatings, lambda data: {"gold": data.X}, "contradict each other on item"),
        (RobustLabels, lambda data: {"gold": data.truth[data.items].astype(str)}, "No rater gave any"),
        (RobustRatings, lambda data: {"gold": ["high"] * len(data.X)}, "gold must hold numbers"),
        (RobustLabels, lambda data: {"X": [f"note {i}" for i in range(len(data.X))]}, "free text"),
        (RobustLabels, lambda data: {"X": np.arange(len(data.X)) // 2}, "too many"),
        (RobustLabels, lambda data: {"items": None}, "its rater and its item"),
        (RobustLabels, lambda data: {"items": [1, 2]}, "items has length 2"),
        (RobustRatings, lambda data: {"X": data.X * np.nan}, "no usable rows"),
    ],
)
def test_bad_input_gets_one_clear_message(kind, change, message):
    data = FAMILIES[kind]()
    with pytest.raises(tamis.InputError, match=message):
        kind().fit(**{"X": data.X, "sources": data.sources, "items": data.items} | change(data))


@both
def test_memory_does_not_grow_with_raters_times_items(kind):
    data = FAMILIES[kind](5000, n_items=10_000, per_item=3)
    tracemalloc.start()
    fit(kind, data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5000 * 10_000


def test_a_distribution_with_items_as_strata_points_here():
    data = simulate.answers(n_items=100)
    notes = [
        tamis.RobustDistribution().fit(data.X, sources=data.sources, strata=strata).audit_.note
        for strata in (data.items, data.items % 3)
    ]
    assert ["RobustLabels" in note for note in notes] == [True, False]


def test_a_loose_group_gets_its_trust_back_once_a_tighter_ring_is_found(monkeypatch):
    data, find = simulate.answers(bad_share=0.2, attack="copy"), Search.ring
    opponents = 1.0 * np.isin(np.arange(len(data.bad)), np.flatnonzero(~data.bad)[:5])

    def misled_at_first(search):
        monkeypatch.setattr(Search, "ring", find)
        return replace(find(search), member=opponents, tightness=0.1)

    monkeypatch.setattr(Search, "ring", misled_at_first)
    audit = RobustLabels().fit(data.X, sources=data.sources, items=data.items).audit_
    assert (audit.left_out.tolist(), len(audit.blocs)) == (data.bad.tolist(), 1)


@pytest.mark.filterwarnings("error")
def test_identical_raters_who_know_one_label_are_consistent():
    model = RobustLabels(heterogeneity=0).fit(["a"] * 18, sources=[*"xyz"] * 6, items=np.arange(18) // 3)
    assert model.audit_.trust.tolist() == [1, 1, 1]
