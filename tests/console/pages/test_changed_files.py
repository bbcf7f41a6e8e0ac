import random

from django.test import RequestFactory

from agents.drafts.file_diffs import File
from console.pages.changed_files import listing


def test_the_tree_spells_every_path_once_and_in_the_order_of_the_diffs():
    chance = random.Random(7)
    for _ in range(200):
        paths = {"/".join(chance.choices(["a", "ab", "b"], k=chance.randint(1, 5))) for _ in range(8)}
        shown = listing(RequestFactory().get("/"), [File(path, "changed", "", "", 0, 0, "") for path in paths], {})
        above, spelled = [], []
        for node in shown.tree:
            above[node.depth :] = [node.name]
            spelled += ["/".join(above)] * bool(node.shown)
        assert spelled == [each.file.path for each in shown.files] and set(spelled) == paths
