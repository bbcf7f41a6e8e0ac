from xml.etree.ElementTree import fromstring

import pytest

from agents.confine.reach import Reach
from agents.confine.sandbox import jvm_mirrors
from tests.support.shells import Seat
from tests.support.sites import Reply, site
from vault.placeholders import placeholder
from vault.redactor import Redactor

STORED, OTHER = "stored-value-0123", "hunter2"
KEYED = "https://hooks.test/in/0b1c2d3e4f5a6b7c8d9e0a1b2c3d4e5f"
MIRROR = "<mirror><id>{}</id><mirrorOf>*</mirrorOf><url>{}</url></mirror>"
SERVER = "<server><id>{}</id><username>me</username><password>{}</password><passphrase>hunter2</passphrase></server>"


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes a file in the operator's home folder."""
    monkeypatch.setenv("HOME", str(home := tmp_path / "operator"))
    monkeypatch.delenv("GRADLE_USER_HOME", raising=False)

    def write(name, text, encoding="utf-8"):
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text, encoding)

    return write


def test_mavens_addresses_carry_over_and_its_credentials_do_not(write):
    mirrors = MIRROR.format("co", f"https://me:{OTHER}@m.test/") + MIRROR.format("disk", "file:///srv/maven")
    servers = "".join(SERVER.format(*pair) for pair in (("co", STORED), ("no", OTHER), ("env", "${env.TOKEN}")))
    write(
        ".m2/settings.xml",
        f"""<?xml version="1.0" encoding="ISO-8859-1"?><!-- Café: {OTHER} -->
        <settings xmlns="urn:example:settings"><localRepository>/mine</localRepository>
        <mirrors>{mirrors}</mirrors><servers>{servers}</servers><proxies><proxy><host>p.test</host></proxy></proxies>
        <profiles><profile><id>work</id><properties><gpg.passphrase>{OTHER}</gpg.passphrase>
        <chat.url>{KEYED}</chat.url></properties>
        <repositories><repository><id>r</id><url>https://r.test/</url></repository></repositories></profile></profiles>
        <activeProfiles><activeProfile>work</activeProfile></activeProfiles></settings>""",
        "latin-1",
    )

    (text,) = jvm_mirrors.settings(Redactor({"MIRROR": STORED})).values()

    assert list(fromstring(text).itertext()) == [
        *("co", "*", "https://m.test/"),
        *("co", "me", placeholder("MIRROR"), "env", "me", "${env.TOKEN}"),
        *("work", "r", "https://r.test/", "work"),
    ]


def test_gradles_addresses_carry_over_and_its_credentials_do_not(write):
    plain = 'allprojects { repositories { maven { credentials { password = (findProperty("coPassword") ?: "") } } } }'
    literals = ("password = 'hunter2'", 'password("hunter2")', 'extra["coToken"] = "hunter2"', f"// {STORED}")
    literals += ('password =\n "hunter2"', 'password = System.getenv("CO")\n ?: "hunter2"')
    literals += ('password = providers.gradleProperty("co").getOrElse("hunter2")',)
    write(".gradle/init.gradle", plain)
    write(".gradle/init.d/scans.gradle", "println 'another matter'")
    for number, literal in enumerate(literals):
        write(f".gradle/init.d/{number}.gradle.kts", f"repositories {{ {literal} }}")
    properties = f"coUrl = https\\://m.test/\r\ncoUser=me\ncoPassword={STORED}\nsigning.password={OTHER}\n"
    write(
        ".gradle/gradle.properties",
        f"{properties}chatUrl={KEYED}\nrepoUrl={KEYED}\nempty=\nsystemProp.https.proxyUser=me\n",
    )

    found = jvm_mirrors.settings(Redactor({"MIRROR": STORED}))

    assert found.pop(".gradle/init.gradle") == plain
    kept = f"coUrl=https://m.test/\ncoUser=me\ncoPassword={placeholder('MIRROR')}\nrepoUrl={KEYED}\n"
    assert found.pop(".gradle/gradle.properties") == kept
    assert len(found) == len(literals)
    assert all(text.startswith('logger.warn("An init script') for text in found.values())


def test_maven_downloads_from_the_operators_mirror_and_then_works_offline(write, tmp_path):
    seat, base = Seat.under(tmp_path), "<groupId>test</groupId><artifactId>base</artifactId><version>1</version>"
    project = "<project><modelVersion>4.0.0</modelVersion>{}</project>"
    (seat.workspace / "pom.xml").write_text(project.format(f"<parent>{base}</parent><artifactId>app</artifactId>"))
    parent = Reply(project.format(f"{base}<packaging>pom</packaging>").encode())
    with site({"/test/base/1/base-1.pom": parent}) as server:
        write(".m2/settings.xml", f"<settings><mirrors>{MIRROR.format('co', server.url)}</mirrors></settings>")
        seat.run("mvn -B validate", network=[server.host], reach=Reach((server.host,)))
    assert "BUILD SUCCESS" in seat.look("mvn -B --offline validate")
