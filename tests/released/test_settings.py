import pytest

from tests.released import describe
from tests.released.releases import RELEASES, changes, recorded

SOURCES = sorted({name for release in RELEASES for name in recorded(release, "settings.json")})
# The replaced service let a domain in this variable cover its subdomains.
CORRECTED = {
    "ALLOWED_OSS_DOMAINS": {"downloads": {"allowed_hosts": [".files.example", ".store.example"]}}
}


@pytest.mark.parametrize("source", SOURCES)
def test_settings_have_the_same_values(release, source):
    if not (then := recorded(release, "settings.json").get(source)):
        pytest.skip("a later release brought it")
    then["values"] = CORRECTED.get(source, then["values"])
    assert changes(then["values"], describe.settings(release, then["variables"])) == []


def test_commands_and_flags_parse_to_the_same_values(release):
    lines = recorded(release, "commands.json")
    assert changes(lines, {line: describe.parsed(line) for line in lines}) == []
