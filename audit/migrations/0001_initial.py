from django.db import migrations, models

import audit.models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Event",
            fields=[
                ("seq", audit.models.SeqField(primary_key=True, serialize=False)),
                ("version", models.SmallIntegerField()),
                ("time", models.BigIntegerField()),
                ("event", models.TextField()),
                ("actor", models.TextField()),
                ("seat", models.TextField()),
                ("run", models.TextField()),
                ("action", models.TextField()),
                ("tool", models.TextField()),
                ("verdict", models.TextField()),
                ("previous", models.BinaryField()),
                ("digest", models.BinaryField()),
                ("hash", models.BinaryField()),
                ("salt", models.BinaryField(null=True)),
                ("payload", models.TextField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Setback",
            fields=[
                ("seq", audit.models.SeqField(primary_key=True, serialize=False)),
            ],
        ),
        migrations.CreateModel(
            name="Upkeep",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("indexed", models.BigIntegerField(default=0)),
                ("compactions", models.PositiveIntegerField(default=0)),
                ("has_key", models.BooleanField(default=False)),
                ("keep_days", models.PositiveIntegerField(null=True)),
                ("checked", models.DateTimeField(null=True)),
                ("fault", models.TextField(default="")),
                ("fault_seq", models.BigIntegerField(null=True)),
            ],
        ),
    ]
