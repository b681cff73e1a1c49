"""Every recorded OpenPBS case either matches, or differs exactly as replay_differences.yaml says."""

import re
from pathlib import Path

import pytest
import yaml
from clusters import Desk

import replay

PAGE = Path(__file__).parents[2] / "docs/differences.md"
ON_LISTINGS = [name for name in replay.CASES if replay.needs_listings(name)]
ALONE = [
    pytest.param(name, marks=[pytest.mark.slow] * replay.is_slow(name))
    for name in replay.CASES
    if name not in ON_LISTINGS
]


def check(name, outcomes):
    drafts = replay.unaccounted(name, outcomes)
    assert not drafts, yaml.safe_dump({name: drafts}, sort_keys=False, width=1000)


@pytest.fixture(scope="module")
def listings(lab):
    desk = Desk(lab.new_directory("user"))
    try:
        player = replay.Replay(desk, replay.LISTINGS)
        player.play(replay.LISTINGS)
        yield player
    finally:
        desk.close()


@pytest.mark.parametrize("name", ON_LISTINGS)
def test_listing(listings, name):
    check(name, listings.play(name))


@pytest.mark.parametrize("name", ALONE)
def test_case(cjs, name):
    check(name, replay.Replay(cjs, name).play(name))


def test_every_difference_is_on_the_page():
    explained = set(re.findall(r"(?m)^\| `([a-z-]+)` \|", PAGE.read_text()))
    reasons = {why for case in replay.LISTED.values() for entry in case.values() for why in entry["why"].split()}
    assert reasons | set(replay.GENERAL) <= explained
    assert len(replay.CASES) == 105 and set(replay.LISTED) <= set(replay.CASES)
