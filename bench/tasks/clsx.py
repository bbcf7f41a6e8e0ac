"""A task in JavaScript: install clsx's tools, teach it bigints, build, compare sizes, commit, amend and push."""

from bench.tasks.steps import Task, create, edit, listing, read, search, shell

TEST = """test('bigints', () => {
\tassert.is(fn(BigInt(1), 'a'), '1 a');
});

test.run();"""
SMOKE = "const clsx = require('./dist/clsx.js');\nconsole.log(clsx(1n, [2n], { a: true }));\n"

TASK = Task(
    "clsx",
    "lukeed/clsx",
    "684509c3860a71e9e301b8c33f67e98ad5990c62",
    node_packages=("esm@3.2.25", "terser@4.8.0", "uvu@0.5.4"),
    steps=(
        shell("ls -la"),
        shell("git status && git log --oneline | head -5"),
        read("package.json"),
        listing("**/*.js"),
        read("src/index.js"),
        read("src/lite.js"),
        shell("cat .github/workflows/ci.yml"),
        shell("node --version && npm --version"),
        shell("npm test 2>&1 | tail -20"),
        shell("npm install", installs=True),
        shell("npm ls --depth=0"),
        shell("npm test"),
        shell("git switch -c bigint"),
        search("number"),
        read("test/index.js"),
        edit("test/index.js", "test.run();", TEST),
        shell("npx uvu -r esm test index", fails=True),
        edit("src/index.js", "typeof mix === 'number'", "typeof mix === 'number' || typeof mix === 'bigint'"),
        shell("npx uvu -r esm test index"),
        read("bin/index.js"),
        shell("npm run build"),
        shell("ls -l dist && wc -c dist/*"),
        shell("gzip -c dist/clsx.mjs | wc -c"),
        shell("git stash && npm run build 2>&1 | grep clsx.mjs; git stash pop"),
        shell("npm run build > /dev/null"),
        shell("""node -e "console.log(require('./dist/clsx.js')(10n, 'a'))" """),
        create("smoke.js", SMOKE),
        shell("node smoke.js"),
        shell("rm smoke.js"),
        shell("grep -n ClassValue clsx.d.ts clsx.d.mts"),
        shell("sed -i 's/| number |/| number | bigint |/' clsx.d.ts clsx.d.mts"),
        shell("git diff -- '*.d.ts' '*.d.mts'"),
        shell("cat node_modules/uvu/package.json | grep '\"version\"'"),
        shell("npm test 2>&1 | tail -8"),
        shell("git add -A && git status --short"),
        shell("git commit -m 'feat: accept bigints'"),
        shell("grep -n -i 'falsey' readme.md"),
        edit("readme.md", "## Modes", "A `bigint` is treated as a number is.\n\n## Modes"),
        shell("git commit -a --amend --no-edit"),
        shell("git show --stat HEAD"),
        shell("git tag --list | tail -3; git stash list"),
        shell("git push --set-upstream origin bigint", remote=True),
        shell("git -C @WORKSPACE@ log --oneline --graph -3"),
    ),
)
