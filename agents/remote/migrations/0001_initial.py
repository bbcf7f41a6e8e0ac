import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import agents.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("agents", "0002_installation"),
    ]

    operations = [
        migrations.CreateModel(
            name="Runner",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.TextField(unique=True)),
                ("address", models.TextField()),
                ("certificate", models.TextField()),
                ("key", models.TextField()),
                ("epoch", models.IntegerField()),
                ("paired", models.DateTimeField(default=django.utils.timezone.now)),
                ("revoked", models.DateTimeField(null=True)),
                ("acknowledged", models.DateTimeField(null=True)),
                ("offer", agents.fields.Document(null=True)),
                ("trouble", models.TextField(default="")),
                ("receipts", models.IntegerField()),
                ("head", models.TextField()),
                ("broken", models.TextField(default="")),
            ],
        ),
        migrations.CreateModel(
            name="Dispatch",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("nonce", models.TextField(unique=True)),
                ("capability", models.TextField()),
                ("source", models.TextField(default="")),
                ("seq", models.IntegerField(null=True)),
                ("receipt", models.TextField(default="")),
                ("consulted", models.BooleanField(default=False)),
                (
                    "action",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="dispatches",
                        to="agents.action",
                    ),
                ),
                (
                    "runner",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="dispatches", to="remote.runner"
                    ),
                ),
            ],
        ),
    ]
