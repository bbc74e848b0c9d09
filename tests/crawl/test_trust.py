from hypothesis import given
from hypothesis import strategies as st

from harvester.crawl import trust
from harvester.crawl.schedule import DAY, Schedule
from harvester.crawl.trust import Look, PageState

NOW, WEEK = 20_000 * DAY, 7 * DAY
PHASES = st.floats(0, 1, exclude_max=True)
CHECKED = PageState(NOW, b"one")


def wait(page, phase=0.0, *, has_own_date=False, deployed_at=0):
    return trust.due(page, phase, Schedule(), has_own_date=has_own_date, deployed_at=deployed_at) - page.checked_at


@given(PHASES, st.integers(0, 12), st.floats(0, 2 * NOW))
def test_page_without_a_date_of_its_own_is_checked_within_max_every(phase, level, deployed_at):
    assert Schedule.shortest <= wait(CHECKED._replace(level=level), phase, deployed_at=deployed_at) <= WEEK


@given(PHASES)
def test_page_with_its_own_date_is_checked_once_in_ten_max_every(phase):
    first = wait(CHECKED, phase, has_own_date=True, deployed_at=NOW + 1)
    second = wait(CHECKED._replace(checked_at=NOW + first), phase, has_own_date=True)
    assert WEEK <= first <= 11 * WEEK and round(second) == 10 * WEEK


def test_edits_quicken_a_pages_pace_and_quiet_slows_it():
    def after(page, fingerprint):
        return trust.after_check(page, Look(fingerprint), NOW, has_moved=False, is_rebuild=False)

    edited = after(CHECKED, b"two")
    assert wait(edited) == WEEK / 4 < wait(after(edited, b"two")) < WEEK


def test_sign_of_a_deploy_brings_a_check_forward_but_not_before_the_sign():
    assert wait(CHECKED, deployed_at=NOW - 1) == WEEK
    assert wait(CHECKED, deployed_at=NOW + 1) == WEEK / 4
    assert wait(CHECKED, deployed_at=NOW + 3 * DAY) == 3 * DAY
