import django.db.models.deletion
from django.db import migrations, models

import agents.fields


class Migration(migrations.Migration):
    dependencies = [
        ("drafts", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="ReviewProgress",
            fields=[
                (
                    "draft",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="drafts.draft",
                    ),
                ),
                ("viewed", agents.fields.Document(default=dict)),
                ("latest", models.TextField(default="")),
                ("previous", models.TextField(default="")),
            ],
        ),
        migrations.CreateModel(
            name="Comment",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("path", models.TextField(default="")),
                ("version", models.TextField(default="")),
                ("line", models.IntegerField(null=True)),
                ("removed", models.BooleanField(default=False)),
                ("quote", agents.fields.RedactedDocument(default=str)),
                ("text", agents.fields.RedactedDocument()),
                ("sent", models.DateTimeField(null=True)),
                ("delivered", models.DateTimeField(null=True)),
                (
                    "draft",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="comments", to="drafts.draft"
                    ),
                ),
            ],
        ),
    ]
