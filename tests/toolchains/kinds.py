"""A small project of each kind, and the commands that work on it. `@URL@` stands for the registry.

The operator has installed the package `first`. The agent adds `second`, and the project's test needs both.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from tests.toolchains import registry

# Where `make toolchains` installs the programs that the other tests do not need.
INSTALLED = Path(__file__).parents[2] / ".venv/outside/toolchains"


@dataclass(frozen=True)
class Kind:
    registry: Callable
    files: dict[str, str]
    # The operator's command before the agent starts.
    setup: str
    # The agent's commands, of which only the first has a network.
    install: str
    test: str
    build: str
    format: str
    # What the build makes, and the file that needs formatting.
    built: str
    source: str
    # The operator's command afterwards, before they run the test.
    afterwards: str
    variables: dict[str, str] = field(default_factory=dict)
    # Folders for the operator's PATH, under `INSTALLED`.
    path: tuple[str, ...] = ()
    # How the variables spell the registry's host.
    host: str = "127.0.0.1"


IGNORED = ".venv\nnode_modules\n__pycache__\ndist\ntarget\nbuild\n.gradle\n.yarn\n.pnp.*\n"
PYTHON_FILES = {
    "src/app/__init__.py": "import first, second  \nANSWER = first.HALF + second.HALF\n",
    "check.py": "import sys\nsys.path.insert(0, 'src')\nimport app\nassert app.ANSWER == 42\n",
}
PYPROJECT = '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.9"\ndependencies = []\n'
NODE_FILES = {
    "app.js": 'exports.answer = require("first").half + require("second").half;  \n',
    "check.js": 'require("assert").equal(require("./app").answer, 42);\n',
}
BROWSER_TEST = """
const page = `<button onclick="this.textContent = ${require("./app").answer}">?</button>`;
const server = require("http").createServer((_, reply) => reply.setHeader("Content-Type", "text/html").end(page));
server.listen(0, "127.0.0.1", async () => {
  const args = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];
  const browser = await require("playwright-core").chromium.launch({executablePath: "/usr/bin/chromium", args});
  const tab = await browser.newPage();
  await tab.goto(`http://127.0.0.1:${server.address().port}`);
  await tab.click("button");
  require("assert").equal(await tab.textContent("button"), "42");
  await browser.close();
  server.close();
});
"""
JAVA_SOURCE = "src/main/java/App.java"
JAVA_FILES = {
    JAVA_SOURCE: "class App { static int answer() { return first.Lib.half() + second.Lib.half(); } }  \n",
    "src/test/java/AppTest.java": (
        "public class AppTest { @org.junit.Test public void adds() {"
        " org.junit.Assert.assertEquals(42, App.answer()); } }\n"
    ),
}
GRADLE_BUILD = """plugins { id 'java' }
repositories { maven { url = '@URL@'; allowInsecureProtocol = true } }
dependencies { implementation 'test:first:1'; testImplementation 'junit:junit:4.x' }
tasks.register('fetch') { def jars = configurations.testRuntimeClasspath; doLast { jars.files } }
tasks.register('tidy', JavaExec) {
  classpath = configurations.runtimeClasspath; mainClass = 'second.Lib'; args 'src/main/java/App.java'
}
"""
HOOKS = "repos:\n- repo: @URL@/\n  rev: v1.0\n  hooks:\n  - {id: tidy, files: txt}\n"


def python(install, run, **rest):
    source = "src/app/__init__.py"
    commands = {"test": f"{run}python check.py", "format": f"{run}second {source}"}
    return Kind(registry.pypi, install=install, source=source, **commands, **rest)


def node(program, add, *, files=None, packages=registry.npm, more="", **rest):
    scripts = {"test": "node check.js", "build": "mkdir -p dist && cp app.js dist/", "tidy": "second app.js"}
    manifest = json.dumps({"name": "app", "version": "1.0.0", "license": "MIT", "scripts": scripts})
    project = {**NODE_FILES, "package.json": manifest, **(files or {})}
    variables = {"npm_config_registry": "@URL@", "npm_config_audit": "false", **rest.pop("variables", {})}
    # The second install has only what the first downloaded.
    again = rest.pop("again", f"rm -rf node_modules && {program} install --offline")
    return Kind(
        *(packages, project, f"{program} {add} first", f"{program} {add} second {more}"),
        *(f"{program} run test", f"{again} && {program} run build", f"{program} run tidy", "dist/app.js", "app.js"),
        afterwards=f"{program} remove first && {program} {add} first",
        variables=variables,
        **rest,
    )


def maven(path=()):
    def named(group, artifact, version):
        return f"<groupId>{group}</groupId><artifactId>{artifact}</artifactId><version>{version}</version>"

    plugins = ""
    for name in ("resources", "compiler", "surefire", "jar"):
        found = registry.SYSTEM_JARS.glob(f"org/apache/maven/plugins/maven-{name}-plugin/[0-9]*.*.*")
        version = max((folder.name for folder in found), default="")
        plugins += f"<plugin>{named('org.apache.maven.plugins', f'maven-{name}-plugin', version)}</plugin>"
    central = "<id>central</id><url>@URL@</url>"
    pom = f"""<project><modelVersion>4.0.0</modelVersion>{named("test", "app", 1)}
<properties>
<maven.compiler.source>11</maven.compiler.source>
<maven.compiler.target>11</maven.compiler.target></properties>
<repositories><repository>{central}</repository></repositories>
<pluginRepositories><pluginRepository>{central}</pluginRepository></pluginRepositories>
<build><plugins>{plugins}</plugins></build><dependencies>
<dependency>{named("junit", "junit", "4.x")}<scope>test</scope></dependency>
<dependency>{named("test", "first", 1)}</dependency>
</dependencies></project>
"""
    return Kind(
        *(registry.jars, {**JAVA_FILES, "pom.xml": pom}, "mvn -B -q process-resources"),
        install="sed -i '/>first</{p;s/first/second/}' pom.xml && mvn -B -q package && rm -r target",
        test="mvn -B -o test | grep 'Tests run: 1, Failures: 0, Errors: 0'",
        build="mvn -B -q -o package -DskipTests",
        format=f"java -cp ~/.m2/repository/test/second/1/second-1.jar second.Lib {JAVA_SOURCE}",
        built="target/app-1.jar",
        source=JAVA_SOURCE,
        afterwards="mvn -B -q package",
        path=path,
    )


QUICK = {
    "pip": python(
        ".venv/bin/pip install second",
        ".venv/bin/",
        files={**PYTHON_FILES, "requirements.txt": "first\n"},
        setup="python3 -m venv .venv && .venv/bin/pip install -r requirements.txt",
        build="mkdir dist && .venv/bin/python -m zipapp src -m app:main -o dist/app.pyz",
        built="dist/app.pyz",
        afterwards=".venv/bin/pip uninstall -y second && .venv/bin/pip install second",
        variables={"PIP_INDEX_URL": "@URL@", "PIP_DISABLE_PIP_VERSION_CHECK": "1"},
    ),
    "uv": python(
        "uv add second",
        "uv run --offline ",
        files={
            **PYTHON_FILES,
            "pyproject.toml": f'{PYPROJECT}[build-system]\nrequires=["uv_build"]\nbuild-backend="uv_build"\n',
        },
        setup="uv add first",
        build="uv build --offline --wheel",
        built="dist/app-1-py3-none-any.whl",
        afterwards="uv sync --reinstall",
        variables={"UV_DEFAULT_INDEX": "@URL@", "UV_PYTHON_DOWNLOADS": "never"},
    ),
    "npm": node("npm", "install"),
    "make": Kind(
        registry.npm,
        {
            "app.c": "int main(void) { return 0; }  \n",
            "Makefile": "dist/app: app.c\n\tmkdir -p dist && cc -o $@ $<\ncheck: dist/app\n\tdist/app\n"
            "fetch:\n\tcurl -fsS @URL@/second/-/second-1.0.0.tgz | tar xzC /tmp\n"
            "tidy:\n\t/tmp/package/index.js app.c\n",
        },
        *("make", "make fetch", "make check", "make -B", "make tidy", "dist/app", "app.c", "make -B"),
    ),
}
SLOW = {
    "poetry": python(
        "poetry add second",
        "poetry run ",
        files={**PYTHON_FILES, "pyproject.toml": f'{PYPROJECT}[[tool.poetry.source]]\nname = "own"\nurl = "@URL@"\n'},
        setup="poetry add first",
        build="poetry build --format wheel",
        built="dist/app-1-py3-none-any.whl",
        afterwards="poetry install",
        variables={"POETRY_KEYRING_ENABLED": "false"},
        path=("python/bin",),
    ),
    "pnpm": node("pnpm", "add", path=("node/node_modules/.bin",)),
    "yarn": node("yarn", "add", variables={"YARN_REGISTRY": "@URL@"}, path=("node/node_modules/.bin",)),
    "yarn-berry": node(
        "yarn",
        "add",
        files={".yarnrc.yml": "npmRegistryServer: @URL@\nunsafeHttpWhitelist: [127.0.0.1]\nenableTelemetry: false\n"},
        again="yarn install",
        path=("berry/node_modules/.bin",),
    ),
    "browser": node(
        "npm",
        "install",
        files={"check.js": BROWSER_TEST},
        packages=registry.npm_with(INSTALLED / "node/node_modules/playwright-core"),
        more="playwright-core",
    ),
    "cargo": Kind(
        registry.crates,
        {
            "Cargo.toml": '[package]\nname = "app"\nversion = "1.0.0"\nedition = "2021"\n',
            ".cargo/config.toml": '[source.crates-io]\nreplace-with = "own"\n'
            '[registries.own]\nindex = "sparse+@URL@/"\n',
            "src/main.rs": "fn main() {}  \n#[test]\nfn adds() { assert_eq!(first::HALF + second::HALF, 42); }\n",
        },
        "echo '[dependencies]' >> Cargo.toml && echo 'first = \"1\"' >> Cargo.toml && cargo build",
        *("echo 'second = \"1\"' >> Cargo.toml && cargo fetch", "cargo test", "cargo build --release", "cargo fmt"),
        *("target/release/app", "src/main.rs", "cargo build"),
        path=("conda/bin",),
    ),
    "go": Kind(
        registry.go_modules,
        {
            "go.mod": "module app\ngo 1.19\n",
            "app.go": 'package main  \nimport ("example.test/first"; "example.test/second")\n'
            "const answer = first.Half + second.Half\nfunc main() {}\n",
            "app_test.go": 'package main\nimport "testing"\n'
            "func TestAdds(t *testing.T) { if answer != 42 { t.Fail() } }\n",
        },
        *("go get example.test/first", "go get example.test/second", "go test -vet=off", "go build -o dist/app"),
        *("go fmt", "dist/app", "app.go", "go mod tidy"),
        variables={"GOPROXY": "@URL@", "GOSUMDB": "off", "GOFLAGS": "-modcacherw", "CGO_ENABLED": "0"},
        # Go uses no proxy for the other spellings.
        host="LOCALHOST",
        path=("conda/bin",),
    ),
    "maven": maven(),
    "maven-3.9": maven(("conda/bin",)),
    "gradle": Kind(
        registry.jars,
        {**JAVA_FILES, "build.gradle": GRADLE_BUILD, "settings.gradle": "rootProject.name = 'app'\n"},
        "gradle --no-daemon fetch",
        "echo \"dependencies { implementation 'test:second:1' }\" >> build.gradle && gradle fetch",
        *("gradle --no-daemon test", "gradle jar", "gradle tidy", "build/libs/app.jar", JAVA_SOURCE),
        "gradle --no-daemon fetch",
        path=("conda/bin",),
    ),
    "pre-commit": Kind(
        registry.hook_repository,
        {".pre-commit-config.yaml": HOOKS, "notes.md": "untidy  \n", "tidy.txt": "tidy\n"},
        "pre-commit install --install-hooks",
        "echo '  - {id: tidy, entry: second, files: md, stages: [manual], additional_dependencies: [second]}'"
        " >> .pre-commit-config.yaml && pre-commit install-hooks",
        *("pre-commit run --all-files", "mkdir dist && cp tidy.txt dist/"),
        *("! pre-commit run --all-files --hook-stage manual", "dist/tidy.txt", "notes.md"),
        "pre-commit install-hooks",
        variables={"PIP_INDEX_URL": "@URL@", "PIP_DISABLE_PIP_VERSION_CHECK": "1"},
        path=("python/bin",),
    ),
}
