"""Gives sandboxes the operator's mirrors and repositories for Maven and Gradle.

Offline commands get them too, since both tools use a download again only for the repository that it came from. A
credential becomes a placeholder if the vault holds it, and is left out if not.
"""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, fromstring, tostring

from agents.confine.sandbox.git_keys import shows_credential
from agents.confine.sandbox.mirrors import Cleaner, read_settings
from agents.confine.sandbox.view import View
from vault import dsn
from vault.redactor import Redactor

FOLDER = Path("/etc/seatwarden/home")
MAVEN = ".m2/settings.xml"
MAX_SCRIPTS = 20

_REPOSITORY = r"profiles/profile/(repositories/repository|pluginRepositories/pluginRepository)"
_HEADER = "servers/server/configuration/httpHeaders/property"
_PLAIN = re.compile(
    rf"""mirrors/mirror/(id|mirrorOf|layout|blocked) | servers/server/(id|username) | {_HEADER}/name
    | activeProfiles/activeProfile | profiles/profile/(id|activation/(activeByDefault|jdk|property/(name|value)))
    | {_REPOSITORY}/(id|layout|(releases|snapshots)/(enabled|updatePolicy|checksumPolicy))""",
    re.VERBOSE,
)
_ADDRESS = re.compile(rf"(mirrors/mirror|{_REPOSITORY})/url")
_SECRET = re.compile(rf"servers/server/password|{_HEADER}/value")
_VARIABLE = re.compile(r"\$\{env\.\w+\}")
_PROPERTY = re.compile(r"(?m)^[ \t]*(?!systemProp\.|org\.gradle\.)(\w[\w.-]*)[ \t]*[=:][ \t]*(.*?)\s*$")
_ORIGIN = re.compile(r"https?://[^/]*")
_NAMES_USER = re.compile(r"(?i)user(_?name)?$")
_NAMES_REPOSITORY = re.compile(r"(?i)repositor|maven")
_NAMES_MIRROR = re.compile(r"(?i)repo(?!rt)|maven|mirror|nexus|artifact|registry|feed")
# Given outright, or to fall back on where a variable or a property is not set.
_LITERAL_SECRET = re.compile(
    r"""(pass(word|wd)?|pwd?|token|secret|key|value)
    ( (\.set|["']\]?)?[\s=(:,]+ | .{0,200}?\s*(\?:|orElse\s*[({])\s* ) ("{3}|'{3}|["'])[^"'\s$]""",
    re.IGNORECASE | re.VERBOSE,
)


def with_jvm_mirrors(view: View, redactor: Redactor) -> View:
    """The view with those settings, each linked from its usual place in the home folder."""
    found = settings(redactor)
    files = {str(FOLDER / name): text for name, text in found.items()}
    return replace(view, files={**view.files, **files}, links={**view.links, **{name: FOLDER / name for name in found}})


def settings(redactor: Redactor) -> dict[str, str]:
    """By their paths under a home folder."""
    cleaner, gradle = Cleaner(redactor), Path(os.environ.get("GRADLE_USER_HOME") or Path.home() / ".gradle")
    found = {
        MAVEN: _maven(Path.home() / MAVEN, cleaner),
        ".gradle/gradle.properties": "".join(_properties(read_settings(gradle / "gradle.properties"), cleaner)),
    }
    scripts = sorted(script for pattern in ("init.gradle*", "init.d/*.gradle*") for script in gradle.glob(pattern))
    for script in scripts[:MAX_SCRIPTS]:
        found[f".gradle/{script.relative_to(gradle)}"] = _script(read_settings(script), redactor)
    return {name: text for name, text in found.items() if text}


def _maven(file: Path, cleaner: Cleaner) -> str:
    try:
        # The operator's own file. As bytes, so that the encoding that it declares holds.
        root = fromstring(file.read_bytes())
    except (OSError, ParseError, ValueError, LookupError):
        return ""
    kept = Element("settings")
    kept.extend(_kept_children(root, "", cleaner))
    # Maven stops at a mirror or repository with no address, and would sign in with an empty password.
    for parent in list(kept.iter()):
        parent[:] = [child for child in parent if _is_whole(child)]
    return tostring(kept, encoding="unicode") if len(kept) else ""


def _kept_children(parent: Element, above: str, cleaner: Cleaner) -> Iterator[Element]:
    for child in parent:
        kept = Element(child.tag.rpartition("}")[2])
        kept.extend(_kept_children(child, f"{above}{kept.tag}/", cleaner))
        kept.text = _maven_value(above + kept.tag, (child.text or "").strip(), cleaner)
        if kept.text or len(kept):
            yield kept


def _maven_value(path: str, text: str, cleaner: Cleaner) -> str:
    if _SECRET.fullmatch(path):
        scheme, token = ("Bearer ", text[7:]) if text.startswith("Bearer ") else ("", text)
        token = token if _VARIABLE.fullmatch(token) else cleaner.placeholder(token)
        return token and scheme + token
    if _ADDRESS.fullmatch(path):
        return cleaner.address(text)
    if path.startswith("profiles/profile/properties/") and _is_address(text):
        return _address_in_property(path.rpartition("/")[2], text, cleaner)
    return _plain(text, cleaner) if _PLAIN.fullmatch(path) else ""


def _is_whole(element: Element) -> bool:
    if element.tag == "server":
        return any(element.find(part) is not None for part in ("password", ".//value"))
    return element.tag not in ("mirror", "repository", "pluginRepository") or element.find("url") is not None


def _properties(text: str, cleaner: Cleaner) -> Iterator[str]:
    """Init scripts and builds take addresses and sign-ins from these. The operator's proxy is not the sandbox's."""
    for name, written in _PROPERTY.findall(text):
        value = re.sub(r"\\([:=])", r"\1", written)
        if _is_address(value):
            value = _address_in_property(name, value, cleaner)
        else:
            value = _plain(value, cleaner) if _NAMES_USER.search(name) else cleaner.placeholder(value)
        if value:
            yield f"{name}={value}\n"


def _address_in_property(name: str, text: str, cleaner: Cleaner) -> str:
    """A property can hold any address, and a webhook's is a credential. Only a mirror's may have a key in it."""
    address = cleaner.address(text)
    has_key = dsn.keys(_ORIGIN.sub("", address))
    return "" if has_key and not _NAMES_MIRROR.search(name) else address


def _script(text: str, redactor: Redactor) -> str:
    if not _NAMES_REPOSITORY.search(text):
        return ""
    if _LITERAL_SECRET.search(text) or shows_credential(text, redactor):
        # The same line in Groovy and in Kotlin.
        reason = "An init script of the operator's stays outside the sandbox because it may hold a credential."
        return f'logger.warn("{reason} They can move that to gradle.properties and store it in the vault.")\n'
    return text


def _plain(text: str, cleaner: Cleaner) -> str:
    return cleaner.placeholder(text) or ("" if cleaner.redactor.spans(text) else text)


def _is_address(text: str) -> bool:
    return text.startswith(("http://", "https://"))
