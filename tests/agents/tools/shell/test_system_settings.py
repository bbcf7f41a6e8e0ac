import hashlib

from agents.confine.sandbox import public_settings


def test_maven_from_the_systems_packages_starts(seat):
    assert "Apache Maven" in seat.look("mvn -version")


def test_only_the_public_part_of_etc_is_seen(seat, tmp_path, monkeypatch):
    files = {
        "tool/shipped.conf": "password = example",
        "tool/edited.conf": "pin 1234",
        "tool/added.conf": "pin 1234",
        "maven/m2.conf": "# password = example\nmain is x",
        "maven/settings.xml": "<password>abc</password>",
        "maven/private.conf": "pin 1234",
        "other.conf": "pin 1234",
    }
    for name, text in files.items():
        (tmp_path / "etc" / name).parent.mkdir(0o755, parents=True, exist_ok=True)
        (tmp_path / "etc" / name).write_text(text)
        (tmp_path / "etc" / name).chmod(0o600 if "private" in name else 0o644)
    digest = hashlib.md5(b"password = example").hexdigest()
    (tmp_path / "status").write_text(f"Conffiles:\n /etc/tool/shipped.conf {digest}\n /etc/tool/edited.conf {digest}\n")
    monkeypatch.setattr(public_settings, "ETC", tmp_path / "etc")
    monkeypatch.setattr(public_settings, "PACKAGE_LIST", tmp_path / "status")
    assert seat.look(f"cd /etc; ls {' '.join(files)} 2>/dev/null").split() == ["maven/m2.conf", "tool/shipped.conf"]
    assert "Read-only" in seat.look("touch /etc/maven/m2.conf")
