"""`--time` and `--against`."""

import json
from functools import partial

import numpy as np
import pandas as pd
import pytest

from tamis import simulate
from tamis._cli import main


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def answer(capsys):
    def run(words):
        assert main([*words.split(), "--json"]) == 0, capsys.readouterr().err
        return json.loads(capsys.readouterr().out)

    return run


def flagged(answer):
    return sorted(int(row["source"]) for row in answer["sources"] if row["flagged"])


DATA = simulate.series(8, n_times=120, bad_share=0.25, attack="dead")
HOURS = pd.Timestamp("2025-03-10") + pd.to_timedelta(DATA.times, "h")
SERIES = pd.DataFrame({"site": DATA.sources, "at": HOURS, "v": DATA.X[:, 0].round(3), "good": DATA.good_rows})
MEAN = "mean {} --source site --value v --time at"
WRITERS = {
    "a.csv": lambda table, path: table.to_csv(path, index=False),
    "a.parquet": lambda table, path: table.to_parquet(path),
    "a.xlsx": lambda table, path: table.to_excel(path, index=False),
}
READERS = {"csv": pd.read_csv, "parquet": pd.read_parquet, "xlsx": partial(pd.read_excel, engine="calamine")}


@pytest.mark.parametrize("name", WRITERS)
def test_cleaned_drops_the_spells_alone_and_keeps_the_order(name, answer):
    table = SERIES.sample(frac=1, random_state=0)
    WRITERS[name](table, name)
    found = answer(f"{MEAN.format(name)} --cleaned clean-{name}")
    assert READERS[name[2:]](f"clean-{name}").v.tolist() == table.v[table.good].tolist()
    spans = SERIES[~SERIES.good].groupby("site")["at"].agg(["min", "max"]).map(pd.Timestamp.isoformat)
    assert [[spell["start"], spell["end"]] for spell in found["spells"]] == spans.to_numpy().tolist()


@pytest.mark.parametrize("blank", ["NA", "NaT", ".", "\\N"])
def test_a_word_for_missing_is_no_time(blank, answer):
    SERIES.assign(at=SERIES["at"].astype(str).mask(SERIES.index == 5, blank)).to_csv("a.csv", index=False)
    assert answer(MEAN.format("a.csv"))["input"]["rows_dropped"] == {"no time": 1}


def test_cleaned_spans_several_files_and_keeps_rows_without_a_time(answer):
    table = SERIES.assign(at=SERIES["at"].mask(np.arange(len(SERIES)) == np.argmax(SERIES.good)))
    for part in (0, 1):
        table[part::2].to_csv(f"part{part}.csv", index=False)
    found = answer(f"{MEAN.format('part*.csv')} --cleaned clean.csv")
    assert found["input"]["rows_dropped"] == {"no time": 1}
    assert sorted(pd.read_csv("clean.csv").v) == sorted(table.v[table.good])


def test_dates_that_could_be_either_way_round_need_their_order(answer, capsys):
    early = SERIES["at"] - pd.Timedelta(days=8)
    SERIES.assign(at=early.dt.strftime("%d/%m/%Y %H:%M")).to_csv("a.csv", index=False)
    assert main(MEAN.format("a.csv").split()) == 2
    assert "--date-order dmy" in capsys.readouterr().err
    assert answer(f"{MEAN.format('a.csv')} --date-order dmy")["spells"][0]["start"].startswith("2025-03-0")


def test_the_terminal_and_the_page_say_who_since_when_and_why(capsys, tmp_path):
    SERIES.replace({"site": {int(np.argmax(DATA.bad)): "<b>$x{$"}}).to_csv("a.csv", index=False)
    assert main([*MEAN.format("a.csv").split(), "--report", "a.html"]) == 0
    since = SERIES["at"][~SERIES.good].iloc[0].strftime("%Y-%m-%d %H:%M")
    text, page = capsys.readouterr().out, (tmp_path / "a.html").read_text("utf-8")
    assert any(all(part in line for part in ("<b>$x{$", since, "stuck at 0")) for line in text.splitlines())
    assert page.count("A flagged source beside its peers") == 2
    assert since in page
    assert "<b>" not in page


def month(seed, n_moved):
    """Thirty sites. Every column of the first few has moved."""
    rng, site = np.random.default_rng(seed), np.repeat(np.arange(30), 60)
    moved, (x, noise) = site < n_moved, rng.normal(size=(2, len(site)))
    item, truth = np.tile(np.arange(60), 30), np.tile(np.arange(60) % 3, 30)
    return pd.DataFrame(
        {
            "site": site,
            "at": item,
            "x": x,
            "kind": np.where(item % 2, "a", "b"),
            "y": x + noise + 4 * moved,
            "score": rng.integers(5, 12, len(site)) + 5 * moved,
            "label": (3 * x + noise > 0) ^ moved,
            "tag": np.where(moved | (rng.random(len(site)) < 0.1), rng.integers(3, size=len(site)), truth),
        }
    )


@pytest.mark.parametrize(
    "words",
    [
        "mean --value y",
        "mean --value y --time at",
        "density --value y",
        "distribution --value score --ordered",
        "top --value score",
        "regress --features x,kind --target y",
        "regress --features x --target y --time at",
        "regress --features x --target y --list",
        "classify --features x --target label",
        "labels --item at --value tag",
        "ratings --item at --value tag",
    ],
)
def test_a_majority_that_moved_since_last_month_is_flagged(words, answer):
    month(0, 0).to_csv("old.csv", index=False)
    month(1, 20).to_csv("new.csv", index=False)
    command, options = words.split(" ", 1)
    found = answer(f"{command} new.csv --source site {options} --against old.csv --cleaned clean.csv")
    assert flagged(found) == list(range(20))
    assert (found["verdict"], found["against"]["verdict"]) == ("filtered", "consistent")
    assert set(pd.read_csv("clean.csv").site) == set(range(20, 30))


def test_new_nodes_are_audited_by_their_links_to_the_old(answer):
    rng = np.random.default_rng(0)
    pd.DataFrame(np.argwhere(np.triu(rng.random((80, 80)) < 0.2, 1)), columns=["a", "b"]).to_csv("old.csv")
    links = np.argwhere(rng.random((3, 80)) < [[0.2], [0.9], [0.2]]) + np.array([100, 0])
    pd.DataFrame(links, columns=["a", "b"]).to_csv("new.csv")
    found = answer("graph new.csv --source a --target b --against old.csv")
    assert (len(found["sources"]), flagged(found)) == (3, [101])


def test_the_earlier_file_is_named_and_never_overwritten(capsys, tmp_path):
    month(0, 0).to_csv("old.csv", index=False)
    month(1, 20).to_csv("new.csv", index=False)
    words = ["mean", "new.csv", "--source", "site", "--value", "y", "--against", "old.csv"]
    assert main([*words, "--cleaned", "old.csv"]) == 2
    assert "would overwrite the input" in capsys.readouterr().err
    assert main([*words, "--report", "a.html"]) == 0
    assert "in the earlier file" in capsys.readouterr().out
    assert "20 of 30 sources are flagged against" in (tmp_path / "a.html").read_text("utf-8")
