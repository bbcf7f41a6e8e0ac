"""A package registry on loopback that speaks the protocols of PyPI, npm, Cargo, Go, Maven and git.

It has two packages in each, `first` and `second`. Each gives the number 21, and can strip the ends of lines.
"""

import base64
import hashlib
import io
import json
import subprocess
import tarfile
import zipfile
from pathlib import Path

from tests.support.sites import Reply

NAMES = ("first", "second")
# Debian's builds of Maven's plugins and of JUnit.
SYSTEM_JARS = Path("/usr/share/maven-repo")
PYTHON = """import sys
HALF = 21
def main():
    for name in sys.argv[1:]:
        lines = [line.rstrip() + "\\n" for line in open(name)]
        open(name, "w").writelines(lines)
"""
JAVASCRIPT = """#!/usr/bin/env node
const fs = require("fs");
exports.half = 21;
if (require.main === module)
  for (const name of process.argv.slice(2)) fs.writeFileSync(name, fs.readFileSync(name, "utf8").replace(/ +$/gm, ""));
"""
JAVA = """package NAME;
import java.nio.file.*;
public class Lib {
  public static int half() { return 21; }
  public static void main(String[] names) throws Exception {
    Files.writeString(Path.of(names[0]), Files.readString(Path.of(names[0])).replaceAll("(?m) +$", ""));
  }
}
"""


def zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return packed.getvalue()


def tarred(folder, files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=1) as archive:
        for name, content in files.items():
            data = content if isinstance(content, bytes) else content.encode()
            member = tarfile.TarInfo(f"{folder}/{name}")
            member.size, member.mode = len(data), 0o755
            archive.addfile(member, io.BytesIO(data))
    return packed.getvalue()


def as_json(document):
    return Reply(json.dumps(document).encode(), headers={"Content-Type": "application/json"})


def wheel(name):
    info = f"{name}-1.0.dist-info"
    files = {
        f"{name}.py": PYTHON,
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": f"[console_scripts]\n{name} = {name}:main\n",
    }
    return zipped({**files, f"{info}/RECORD": "".join(f"{path},,\n" for path in (*files, f"{info}/RECORD"))})


def pypi(url, scratch):
    for name in NAMES:
        file, content = f"{name}-1.0-py3-none-any.whl", wheel(name)
        link = f'<a href="/{file}#sha256={hashlib.sha256(content).hexdigest()}">{file}</a>'
        yield f"/{name}/", Reply(link.encode(), headers={"Content-Type": "text/html"})
        yield f"/{file}", Reply(content)


def npm_package(url, manifest, files):
    name, version = manifest["name"], manifest["version"]
    path, content = (
        f"/{name}/-/{name}-{version}.tgz",
        tarred("package", {**files, "package.json": json.dumps(manifest)}),
    )
    integrity = f"sha512-{base64.b64encode(hashlib.sha512(content).digest()).decode()}"
    dist = {"tarball": url + path, "integrity": integrity, "shasum": hashlib.sha1(content).hexdigest()}
    listing = {"name": name, "dist-tags": {"latest": version}, "versions": {version: {**manifest, "dist": dist}}}
    yield f"/{name}", as_json({**listing, "time": {version: "2020-01-01T00:00:00Z"}})
    yield path, Reply(content)


def npm(url, scratch):
    for name in NAMES:
        yield from npm_package(
            url, {"name": name, "version": "1.0.0", "bin": {name: "index.js"}}, {"index.js": JAVASCRIPT}
        )


def npm_with(installed):
    """The npm registry, with a real package that is installed in this folder."""

    def routes(url, scratch):
        files = {str(path.relative_to(installed)): path.read_bytes() for path in installed.rglob("*") if path.is_file()}
        yield from npm(url, scratch)
        yield from npm_package(url, json.loads(files["package.json"]), files)

    return routes


def crates(url, scratch):
    yield "/config.json", as_json({"dl": url + "/{crate}.crate"})
    for name in NAMES:
        manifest = f'[package]\nname = "{name}"\nversion = "1.0.0"\nedition = "2021"\n'
        content = tarred(f"{name}-1.0.0", {"Cargo.toml": manifest, "src/lib.rs": "pub const HALF: u8 = 21;"})
        entry = {"name": name, "vers": "1.0.0", "deps": [], "features": {}, "yanked": False}
        yield f"/{name[:2]}/{name[2:4]}/{name}", as_json({**entry, "cksum": hashlib.sha256(content).hexdigest()})
        yield f"/{name}.crate", Reply(content)


def go_modules(url, scratch):
    for name in NAMES:
        module = f"example.test/{name}"
        files = {"go.mod": f"module {module}\n", "lib.go": f"package {name}\nconst Half = 21\n"}
        yield f"/{module}/@v/list", Reply(b"v1.0.0\n")
        yield f"/{module}/@v/v1.0.0.info", as_json({"Version": "v1.0.0"})
        yield f"/{module}/@v/v1.0.0.mod", Reply(files["go.mod"].encode())
        yield f"/{module}/@v/v1.0.0.zip", Reply(zipped({f"{module}@v1.0.0/{path}": files[path] for path in files}))


def jars(url, scratch):
    for name in NAMES:
        (scratch / name).mkdir()
        (scratch / name / "Lib.java").write_text(JAVA.replace("NAME", name))
    subprocess.run(["javac", "--release", "11", *(f"{name}/Lib.java" for name in NAMES)], cwd=scratch, check=True)
    for name in NAMES:
        names = f"<groupId>test</groupId><artifactId>{name}</artifactId><version>1</version>"
        yield (
            f"/test/{name}/1/{name}-1.pom",
            Reply(f"<project><modelVersion>4.0.0</modelVersion>{names}</project>".encode()),
        )
        yield (
            f"/test/{name}/1/{name}-1.jar",
            Reply(zipped({f"{name}/Lib.class": (scratch / name / "Lib.class").read_bytes()})),
        )
    yield "*", files_under(SYSTEM_JARS)


def hook_repository(url, scratch):
    """A repository with a pre-commit hook in Python, whose build backend hands over a finished wheel."""
    file = "first-1.0-py3-none-any.whl"
    (scratch / file).write_bytes(wheel("first"))
    backend = f"import shutil\ndef build_wheel(to, *_, **__):\n    shutil.copy({file!r}, to)\n    return {file!r}\n"
    (scratch / "backend.py").write_text(backend)
    (scratch / "pyproject.toml").write_text(
        '[build-system]\nrequires=[]\nbuild-backend="backend"\nbackend-path=["."]\n'
    )
    (scratch / ".pre-commit-hooks.yaml").write_text("- {id: tidy, name: tidy, entry: first, language: python}\n")
    commit = "git -c user.name=A -c user.email=a@example.com commit -qm hook"
    script = f"git init -q && git add -A && {commit} && git tag v1.0 && git update-server-info"
    subprocess.run(script, shell=True, cwd=scratch, check=True)
    yield from pypi(url, scratch)
    yield "*", files_under(scratch / ".git")


def files_under(folder):
    def answer(seen):
        file = folder / seen.target.partition("?")[0].lstrip("/")
        return Reply(file.read_bytes()) if file.is_file() else Reply(status=404)

    return answer
