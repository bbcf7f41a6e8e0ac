from typing import Any

from django.db import migrations

import agents.fields


def decline_the_untrusted(apps: Any, schema_editor: Any) -> None:
    """Which tools were left out was not kept, so it may be any that lack a pin beside others that have one."""
    for connector in apps.get_model("connectors", "Connector").objects.all():
        if connector.pins:
            connector.declined = sorted(connector.offered.keys() - connector.pins.keys())
            connector.save(update_fields=["declined"])


class Migration(migrations.Migration):
    dependencies = [("connectors", "0001_initial")]

    operations = [
        migrations.AddField(model_name="connector", name="declined", field=agents.fields.Document(default=list)),
        migrations.RunPython(decline_the_untrusted, migrations.RunPython.noop),
    ]
