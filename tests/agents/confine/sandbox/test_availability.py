import pytest

from agents.confine.sandbox.availability import explain, missing_support, obstacle
from tests.support.shells import as_every_user, tree


@as_every_user
def test_the_probe_finds_a_working_sandbox_and_leaves_nothing_behind(seat):
    assert obstacle(seat.data_folder) is None
    assert tree(seat.data_folder) == {}


@pytest.mark.parametrize("platform", ["darwin", "win32"])
def test_other_systems_are_told_that_it_needs_linux(platform):
    assert "Linux" in missing_support(platform, "x86_64", "").fix


def test_a_missing_bubblewrap_is_named_with_its_package(tmp_path):
    assert "apt install bubblewrap" in missing_support("linux", "x86_64", str(tmp_path)).fix


def test_a_processor_without_a_filter_gets_no_sandbox():
    assert "s390x" in missing_support("linux", "s390x", "/usr/bin").reason


def test_apparmors_restriction_comes_with_the_profile_that_lifts_it():
    found = explain("bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted", apparmor=True)
    assert "userns," in found.profile
    assert "apparmor_parser" in found.fix


def test_the_systems_own_profile_is_unloaded_and_disabled_before_ours_is_loaded():
    fix = explain("mount: /w: permission denied.", apparmor=True, shipped=True).fix
    steps = ("-R /etc/apparmor.d/bwrap-userns-restrict", "/etc/apparmor.d/disable/", "-r /etc/apparmor.d/bwrap`")
    assert sorted(steps, key=fix.index) == list(steps)


@pytest.mark.parametrize(
    ("complaint", "fix"),
    [
        ("bwrap: Unknown option --clearenv", "0.6.1"),
        ("mount: /w: wrong fs type", "local disk"),
        ("bwrap: No permissions to create new namespace", "user namespaces"),
    ],
)
def test_each_complaint_leads_to_its_fix(complaint, fix):
    assert fix in explain(complaint, apparmor=False).fix
