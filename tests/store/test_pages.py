from hypothesis import given
from hypothesis import strategies as st

from harvester.core.model import utc
from harvester.crawl.trust import PageState
from harvester.store.sites import pages

VALIDATORS = st.from_regex(r'(W/)?"[0-9a-fA-F-]{0,40}"|[ -~]{0,80}', fullmatch=True)
STATES = st.builds(
    PageState,
    checked_at=st.integers(1, 2**42).map(lambda milliseconds: milliseconds / 1000),
    fingerprint=st.just(b"") | st.binary(min_size=8, max_size=8),
    etag=st.just(""),
    modified=st.just(""),
    sketch=st.binary(max_size=20),
    level=st.integers(0, 12),
    expects_edit=st.booleans(),
    is_first=st.booleans(),
    told=st.sampled_from([None, ""]) | st.integers(-(10**9), 253_402_300_799).map(utc),
)


@given(STATES, st.sampled_from(["etag", "modified"]), VALIDATORS)
def test_a_pages_state_is_read_as_it_was_stored(state, field, validator):
    state = state._replace(**{field: validator})
    assert pages._decoded(pages.to_store("https://a.test/", state)["state"]) == state


def test_fingerprint_of_another_version_is_forgotten_but_not_what_consumers_hold():
    state = PageState(1, b"12345678", '"a"', told="2026-01-01T00:00:00Z")
    flags, version, *rest = pages.to_store("https://a.test/", state)["state"]
    assert pages._decoded(bytes([flags, version + 1, *rest])) == PageState(told=state.told)
