import shutil
import sqlite3
from contextlib import closing

import pytest

from agents.computer import chrome_cookies, chrome_profiles
from agents.errors import Conflict, Invalid
from tests.agents.computer.test_lifetime import visitor
from tests.support import keyrings
from tests.support.chrome import cookie, write_profile
from tests.support.computers import files_holding, html, succeeded
from tests.support.sites import Reply, site
from vault.errors import VaultError

SESSION = "signed-in-as-the-operator"
OF_SHOP = [
    cookie(".shop.example", "wide", "for-all-of-the-shop", sameSite="Strict"),
    cookie("www.shop.example", "__Host-id", "für-den-laden", secure=True, httpOnly=True, sameSite="None"),
    cookie("shop.example", "", "with-no-name"),
    cookie("shop.example", "empty", "", expires=-1),
]
OTHERS = [
    cookie("admin.shop.example", "id", "of-a-subdomain"),
    cookie("myshop.example", "id", "of-a-lookalike"),
    cookie("shop.example", "framed", "of-a-frame", secure=True, partitionKey="https://news.example"),
]


@pytest.fixture(scope="module")
def shop():
    routes = {
        "/in": Reply(b"welcome", headers={"Set-Cookie": f"id={SESSION}; Max-Age=86400; HttpOnly"}),
        "/who": lambda seen: html("signed in" if seen.headers["Cookie"] == f"id={SESSION}" else "a stranger"),
    }
    with site(routes) as server:
        yield server


@pytest.fixture(scope="module")
def profile(tmp_path_factory, shop):
    return write_profile(tmp_path_factory.mktemp("chromium"), OF_SHOP + OTHERS, visit=f"{shop.url}/in")


def read(profile, folder, *hosts):
    with chrome_profiles.snapshot(profile, folder / "snapshots") as database:
        return {each["name"]: each for each in chrome_cookies.read(database, hosts)}


def state_of(folder):
    return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in folder.rglob("*")}


def copy_of(profile, folder):
    folder.mkdir(parents=True)
    return shutil.copy(next(profile.rglob("Cookies")), folder / "Cookies")


def test_the_named_sites_logins_and_no_others_sign_the_seat_in_until_they_are_forgotten(console, shop, profile):
    seat, before = visitor(console, shop), state_of(profile.parent)
    logins = f"/seats/{seat.name}/logins"

    def who():
        return succeeded(seat.act("browser.open", url=f"{shop.url}/who"))["text"]

    done = console.cli("computer", "copy-logins", seat.name, shop.url, "Shop.Example", "--profile", profile)

    assert "Not copied: admin.shop.example." in done.stderr
    assert "signed in" in who()
    both = [{"site": "127.0.0.1", "cookies": 1}, {"site": "shop.example", "cookies": len(OF_SHOP)}]
    assert console.items(logins) == both
    # The browser is open, and what it saves as it closes must not bring the login back.
    console.cli("computer", "forget-login", seat.name, "http://127.0.0.1:8000/cart")
    assert "a stranger" in who()
    assert console.items(logins) == both[1:]
    console.call("POST", logins, {"sites": ["127.0.0.1"], "profile": str(profile)})
    assert "signed in" in who()
    console.call("PATCH", f"/seats/{seat.name}/computer", {"keep_logins": False})
    assert ("a stranger" in who(), console.items(logins)) == (True, [])

    assert state_of(profile.parent) == before
    audit = console.api.get("/audit/export").text
    assert "copy logins from Chrome" in audit
    for value in (SESSION, "for-all-of-the-shop"):
        assert value not in done.stdout + done.stderr + audit
        assert files_holding(value, console.folder) == []
    assert list(console.home.rglob("Cookies*")) == []


def test_a_mistake_copies_nothing_and_no_seat_can_copy(console, seat, profile, tmp_path):
    logins = f"/seats/{seat.name}/logins"
    (tmp_path / "Cookies").write_text("not a database" * 100)

    for sites, folder, cause in (
        (["shop.example", "absent.example"], profile, "no cookies of absent.example"),
        (["example"], profile, "no cookies of example"),
        (["app.shop.example"], profile, "It has some of shop.example"),
        (["*.example"], profile, "no wildcard"),
        (["shop.example"], tmp_path, "cannot be read"),
        (["shop.example"], tmp_path / "nowhere", "no Chrome profile"),
    ):
        assert cause in console.api.post(logins, json={"sites": sites, "profile": str(folder)}).json()["detail"]
    assert seat.api.post(logins, json={"sites": ["shop.example"], "profile": str(profile)}).status_code == 403
    assert not console.call("GET", f"/seats/{seat.name}/computer")["keep_logins"]


def test_cookies_keep_their_values_and_attributes(profile, tmp_path):
    found = read(profile, tmp_path, ".shop.example", "www.shop.example", "shop.example")

    assert len(found) == len(OF_SHOP)
    for written in OF_SHOP:
        assert found[written["name"]] == found[written["name"]] | written | {
            "expires": pytest.approx(written["expires"], abs=2)
        }


def test_a_locked_database_is_read_with_its_write_ahead_log_and_left_alone(profile, tmp_path):
    with closing(sqlite3.connect(copy_of(profile, tmp_path / "live"), isolation_level=None)) as live:
        live.executescript("PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL")
        live.execute("UPDATE cookies SET name = 'renamed' WHERE name = 'wide'")
        live.execute("UPDATE cookies SET expires_utc = 1 WHERE name = '__Host-id'")
        before = state_of(tmp_path / "live")

        assert list(read(tmp_path / "live", tmp_path, ".shop.example", "www.shop.example")) == ["renamed"]

        assert state_of(tmp_path / "live") == before


def test_a_value_that_belongs_to_another_host_is_refused(profile, tmp_path):
    with closing(sqlite3.connect(copy_of(profile, tmp_path / "moved"), isolation_level=None)) as database:
        database.execute("UPDATE cookies SET host_key = 'moved.example' WHERE host_key = 'myshop.example'")

    with pytest.raises(Conflict, match="cannot be decrypted"):
        read(tmp_path / "moved", tmp_path, "moved.example")


def test_cookies_under_a_key_in_the_keyring_are_read_while_it_is_unlocked(tmp_path, monkeypatch):
    with keyrings.session_bus(tmp_path) as bus, keyrings.daemon(bus, tmp_path):
        monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", bus)
        monkeypatch.delenv("PYTHON_KEYRING_BACKEND", raising=False)
        profile = write_profile(tmp_path / "chromium", OF_SHOP, bus=bus)

        assert read(profile, tmp_path, ".shop.example")["wide"]["value"] == "for-all-of-the-shop"

        keyrings.lock()
        with pytest.raises(VaultError, match="locked"):
            read(profile, tmp_path, ".shop.example")


def test_the_only_profile_is_found_and_one_of_several_must_be_named(profile, tmp_path, monkeypatch):
    for variable in ("HOME", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(variable, str(tmp_path))
    copy_of(profile, tmp_path / "chromium/Default")
    assert chrome_profiles.chosen("") == tmp_path / "chromium/Default"

    copy_of(profile, tmp_path / "google-chrome/Profile 2/Network")

    with pytest.raises(Invalid, match=r"Profile 2, .*chromium/Default"):
        chrome_profiles.chosen("")
    assert chrome_profiles.chosen("~/google-chrome") == tmp_path / "google-chrome/Profile 2"
