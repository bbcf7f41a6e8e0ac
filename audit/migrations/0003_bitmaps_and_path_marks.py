from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

from audit.engines.current import engine


def empty_the_index(apps: object, editor: BaseDatabaseSchemaEditor) -> None:
    """It is built again from the events, with marks for their paths and final verdicts."""
    for statement in (engine().EMPTY_INDEX, "DELETE FROM audit_setback", "UPDATE audit_upkeep SET indexed = 0"):
        editor.execute(statement, params=None)


class Migration(migrations.Migration):
    dependencies = [("audit", "0002_triggers_and_index")]

    operations = [
        migrations.RunPython(empty_the_index),
        migrations.CreateModel(
            name="Bitmap",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("word", models.BigIntegerField()),
                ("block", models.IntegerField()),
                ("bits", models.BinaryField()),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("word", "block"), name="one_bitmap_per_word_and_block")]
            },
        ),
    ]
