from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

from audit.engines.current import engine


def create_triggers_and_index(apps: object, editor: BaseDatabaseSchemaEditor) -> None:
    for statement in (*engine().INSTALL_TRIGGERS, *engine().CREATE_INDEX):
        editor.execute(statement, params=None)


class Migration(migrations.Migration):
    dependencies = [("audit", "0001_initial")]

    operations = [
        migrations.RunPython(create_triggers_and_index),
        migrations.RunSQL(
            ["INSERT INTO audit_upkeep (id, indexed, compactions, has_key, fault) VALUES (1, 0, 0, FALSE, '')"]
        ),
    ]
