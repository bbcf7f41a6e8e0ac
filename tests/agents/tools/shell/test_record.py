def test_every_changed_source_path_is_found_in_the_audit_from_the_approval_too(console):
    seat = console.seat(files={f"src/module{number}.py": "x=1\n" for number in range(450)})

    action = seat.act_approved("shell.run", command="sed -i 's/=/ = /' src/*")

    for path in ("src/module0.py", "src/module99.py", "src/module449.py"):
        found = {event["event"] for event in console.items("/audit", q=f"action:{action['id']} {path}")}
        assert found == {"action.rehearsed", "approval.given", "action.succeeded"}
