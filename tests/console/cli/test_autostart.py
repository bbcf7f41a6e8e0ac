import plistlib

import pytest

from console.cli.autostart import Launchd, Systemd
from tests.support.hooks import Machine

UNIT = ".config/systemd/user/seatwarden.service"


@pytest.fixture
def machine(console, tmp_path):
    return Machine(console, tmp_path)


def test_install_enables_a_unit_for_this_data_folder_and_uninstall_removes_it(console, machine):
    calls, lingering = machine.stand_in("systemctl", 'test "$2" != is-active'), machine.stand_in("loginctl")
    assert "takes over" in machine.cli("service", "install", "--port", "9001").stdout
    unit = (machine.home / UNIT).read_text()
    assert '"up" "--port" "9001"' in unit and f'"SEATWARDEN_HOME={console.home}"' in unit
    assert "--user enable seatwarden.service" in calls.read_text() and "enable-linger" in lingering.read_text()
    machine.cli("service", "uninstall")
    assert not (machine.home / UNIT).exists()
    assert "--user disable --now seatwarden.service" in calls.read_text()


def test_without_a_service_manager_nothing_is_left_behind(machine):
    done = machine.cli("service", "install", check=False)
    assert (done.returncode, "systemctl" in done.stderr, (machine.home / UNIT).exists()) == (1, True, False)


def test_odd_paths_stay_whole_in_a_definition():
    command, variables = ['/opt/my "apps"/100%/seatwarden', "up"], {"SEATWARDEN_HOME": "/a&b\n[Unit]"}
    unit = Systemd().definition(command, variables)
    assert r'ExecStart="/opt/my \"apps\"/100%%/seatwarden" "up"' in unit and unit.count("\n[Unit]") == 0
    agent = plistlib.loads(Launchd().definition(command, variables).encode())
    assert (agent["ProgramArguments"], agent["EnvironmentVariables"]) == (command, variables)
