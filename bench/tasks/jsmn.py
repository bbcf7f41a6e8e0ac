"""A task in C: add a function to jsmn, push, rebase onto a conflicting upstream change, and force-push."""

from bench.tasks.steps import Task, create, edit, listing, read, search, shell

DECLARED = "JSMN_API void jsmn_init(jsmn_parser *parser);\n"
OURS = "JSMN_API unsigned int jsmn_count(const jsmn_parser *parser);\n"
THEIRS = "/* Call jsmn_init again to reuse a parser. */\n"
END = "#endif /* JSMN_HEADER */"
DEFINED = "JSMN_API unsigned int jsmn_count(const jsmn_parser *parser) {\n  return parser->toknext;\n}\n\n"
TEST = """int test_tokens_used(void) {
  jsmn_parser p;
  jsmntok_t t[4];
  jsmn_init(&p);
  jsmn_parse(&p, "[1]", 3, t, 4);
  check(jsmn_count(&p) == 2);
  return 0;
}

int main(void) {
  test(test_tokens_used, "test the count of used tokens");"""
IGNORED = "/test/test_*\n/simple_example\n/jsondump\n/build/\n"

TASK = Task(
    "jsmn",
    "zserge/jsmn",
    "25647e692c7906b96ffd2b05ca54c097948e879c",
    upstream={"jsmn.h": (DECLARED, DECLARED + THEIRS)},
    steps=(
        shell("ls -R | head -30"),
        shell("git status; git branch -a"),
        read("README.md"),
        read("Makefile"),
        read("jsmn.h"),
        listing("test/*"),
        shell("gcc --version | head -1"),
        shell("make test 2>&1 | tail -20"),
        shell("git status --porcelain"),
        create(".gitignore", IGNORED),
        shell("git checkout -b count"),
        search("toknext"),
        shell("git log --format='%h %an %s' -5 -- jsmn.h"),
        shell("tail -30 test/tests.c"),
        edit("test/tests.c", "int main(void) {", TEST),
        shell("make test_default", fails=True),
        edit("jsmn.h", DECLARED, DECLARED + OURS),
        edit("jsmn.h", END, DEFINED + END),
        shell("make test_default"),
        shell("mkdir -p build && gcc -std=c89 -Wall -Wextra -o build/simple example/simple.c && ./build/simple"),
        shell("make jsondump && ./jsondump < library.json | head"),
        shell("git diff --check && git diff --stat"),
        shell("git add . && git commit -q -m 'Add jsmn_count'"),
        shell("git push -u origin count", remote=True),
        shell("git fetch origin", remote=True),
        shell("git log --oneline HEAD..origin/main"),
        shell("git merge-base HEAD origin/main"),
        shell("git diff HEAD...origin/main"),
        shell("git rebase origin/main", fails=True),
        shell("git status"),
        shell("git diff --name-only --diff-filter=U"),
        shell("grep -n -E '^(<<<<<<<|=======|>>>>>>>)' jsmn.h"),
        read("jsmn.h"),
        edit("jsmn.h", f"<<<<<<< HEAD\n{THEIRS}=======\n", THEIRS),
        shell("sed -i '/^>>>>>>> /d' jsmn.h"),
        shell("make test_default test_strict"),
        shell("git add jsmn.h"),
        shell("GIT_EDITOR=true git rebase --continue"),
        shell("git log --oneline --graph -5"),
        shell("make clean && rm -rf build"),
        shell("git show HEAD -- jsmn.h"),
        shell("git push --force-with-lease", remote=True),
        shell("git reflog -5"),
        shell("git status -sb"),
    ),
)
