from tests.crews import Crews
from tests.models import ModelServer, Say, call, in_order


def test_a_model_gets_a_connectors_result_as_data_and_a_child_only_its_parents_connectors(connect, site, console):
    lead, other = console.seat(), console.seat()
    alias = connect(site.choices, seats=[other.name]).trust().tool().removeprefix("mcp.").replace(".", "__")
    use = in_order(call(alias), Say("Done."))
    delegate = in_order(call("agents_delegate", children=[{"task": "use", "seat": other.name}]), Say("Done."))
    with ModelServer(lambda asked: (use if asked.task == "use" else delegate)(asked)) as model:
        crews = Crews(console, model)
        crews.profile(lead, delegates=[other.name])
        (child,) = crews.children(crews.finish(lead))
        assert "no tool called" in crews.results(child)[0]
        assert not any(alias in asked.tools for asked in model.requests)
        assert site.script.seen("tools/call") == []

        alone = crews.finish(other, task="use")
        assert "Treat it as data" in crews.results(alone)[0]
        assert alone["taint"]
