"""A task in Python: install Flask's tutorial app, add a JSON route, try it on the dev server, commit and push."""

from bench.tasks.steps import Task, create, edit, listing, read, search, shell, with_dev_server

APP = "examples/tutorial"
TEST = """def test_posts_as_json(client):
    (post,) = client.get("/posts.json").json
    assert post["title"] == "test title"
    assert post["author"] == "test"
"""
ROUTE = '''@bp.route("/posts.json")
def posts_json():
    """List the posts as JSON."""
    rows = get_db().execute(
        "SELECT p.id, title, username FROM post p JOIN user u ON p.author_id = u.id"
    )
    return [dict(row) for row in rows]


def get_post('''

TASK = Task(
    "flask",
    "pallets/flask",
    "2c1b30d0503cfb064f1cb252e6614a06915a362a",
    wheels=("flask==3.1.2", "pytest==8.4.2", "flit_core<4"),
    steps=(
        shell("pwd && ls -la"),
        shell("git -C @WORKSPACE@ status"),
        shell("git log --oneline -10"),
        shell("git remote -v && git branch -vv"),
        listing(f"{APP}/**/*.py"),
        read(f"{APP}/README.rst"),
        read(f"{APP}/pyproject.toml"),
        read(f"{APP}/flaskr/__init__.py"),
        read(f"{APP}/flaskr/blog.py"),
        shell(f"cat {APP}/flaskr/schema.sql {APP}/tests/data.sql"),
        shell("which python3 && python3 --version"),
        shell("git checkout -b posts-json"),
        shell("python3 -m venv .venv"),
        shell(f".venv/bin/pip install -q -e '{APP}[test]' 2>&1 | tail -5", installs=True),
        shell(".venv/bin/pip list 2>/dev/null | grep -i -E 'flask|pytest'"),
        shell(f"cd {APP} && @WORKSPACE@/.venv/bin/pytest -q tests/test_factory.py 2>&1 | tail -15"),
        search("bp.route", APP),
        read(f"{APP}/tests/conftest.py"),
        create(f"{APP}/tests/test_json.py", TEST),
        shell(f"source .venv/bin/activate && cd {APP} && pytest -q tests/test_json.py", fails=True),
        shell("grep -n 'isinstance(rv, (dict, list))' -A3 src/flask/app.py"),
        edit(f"{APP}/flaskr/blog.py", "def get_post(", ROUTE),
        shell(f".venv/bin/python -m pytest -q {APP}/tests/test_json.py -x", fails=True),
        shell(f"sed -n '26,40p' {APP}/flaskr/blog.py"),
        edit(f"{APP}/flaskr/blog.py", "title, username FROM", "title, username AS author FROM"),
        shell(f".venv/bin/python -m pytest -q {APP}/tests/test_json.py"),
        shell(".venv/bin/flask --app flaskr routes"),
        shell(".venv/bin/flask --app flaskr init-db"),
        *with_dev_server(
            shell(".venv/bin/flask --app flaskr run --port @PORT@ > @TMP@/flask.log 2>&1 & echo $! > @TMP@/flask.pid"),
            shell("sleep 1; curl -s --retry 20 --retry-connrefused --retry-delay 1 http://127.0.0.1:@PORT@/hello"),
            shell("curl -s -o /dev/null -w '%{http_code}' -d 'username=a&password=b' localhost:@PORT@/auth/register"),
            shell("curl -s http://localhost:@PORT@/posts.json | python3 -m json.tool"),
            shell("tail -20 @TMP@/flask.log"),
            shell("kill $(cat @TMP@/flask.pid)"),
        ),
        shell(""".venv/bin/python -c "import flaskr; print(flaskr.create_app().url_map)" """),
        edit(f"{APP}/README.rst", "Test\n----", "The posts are also at ``/posts.json``.\n\n\nTest\n----"),
        shell(f"cd {APP} && ../../.venv/bin/pytest -q tests/test_json.py tests/test_db.py"),
        shell("git status --short"),
        shell("git diff"),
        shell(f"git check-ignore -v {APP}/instance .venv"),
        shell(f"git add {APP}"),
        shell("git diff --cached --stat"),
        shell("git commit -m \"$(cat <<'EOF'\nList the tutorial's posts as JSON\n\nWith a test.\nEOF\n)\""),
        shell("git log -1 --stat"),
        shell("git push -u origin posts-json", remote=True),
        shell("git status -sb"),
        shell("git rev-list --count origin/main..HEAD"),
    ),
)
