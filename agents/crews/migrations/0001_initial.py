import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import agents.fields
import agents.ids


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("agents", "0002_installation"),
    ]

    operations = [
        migrations.CreateModel(
            name="Account",
            fields=[
                ("id", models.TextField(primary_key=True, serialize=False)),
                ("seat", models.TextField()),
                ("day", models.DateField(db_index=True, null=True)),
                ("limits", agents.fields.Document(default=dict)),
                ("spent", agents.fields.Document(default=dict)),
                ("own", agents.fields.Document(default=dict)),
                ("held", agents.fields.Document(default=dict)),
            ],
        ),
        migrations.CreateModel(
            name="Profile",
            fields=[
                (
                    "seat",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, primary_key=True, serialize=False, to="agents.seat"
                    ),
                ),
                ("model", models.TextField(default="")),
                ("instructions", models.TextField(default="")),
                ("skills", agents.fields.Document(default=list)),
                ("delegates", agents.fields.Document(default=list)),
                ("run_budget", agents.fields.Document(default=dict)),
                ("day_budget", agents.fields.Document(default=dict)),
                ("trusted_digest", models.TextField(default="")),
            ],
        ),
        migrations.CreateModel(
            name="Provider",
            fields=[
                ("name", models.TextField(primary_key=True, serialize=False)),
                ("kind", models.TextField()),
                ("url", models.TextField()),
                ("secret", models.TextField(default="")),
                ("context_tokens", models.IntegerField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Conversation",
            fields=[
                (
                    "run",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, primary_key=True, serialize=False, to="agents.run"
                    ),
                ),
                ("task", agents.fields.RedactedDocument()),
                ("model", models.TextField()),
                ("origin", models.TextField(db_index=True, default="")),
                ("output", agents.fields.RedactedDocument(null=True)),
                ("error", agents.fields.RedactedDocument(null=True)),
                ("paused", models.BooleanField(default=False)),
                ("card", models.TextField(default="")),
                ("inbox", agents.fields.RedactedDocument(default=list)),
                ("holds", agents.fields.Document(null=True)),
                ("due", models.DateTimeField(null=True)),
                ("delay", models.TextField(default="")),
                ("attempts", models.IntegerField(default=0)),
                ("first_kept", models.BigIntegerField(default=0)),
                ("window", models.IntegerField(null=True)),
                ("text_only", models.BooleanField(default=False)),
                ("failing", models.TextField(default="")),
                ("repeats", models.IntegerField(default=0)),
                ("updated", models.DateTimeField(default=django.utils.timezone.now)),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("holds__isnull", False)), fields=["run"], name="conversation_in_turn"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Schedule",
            fields=[
                ("id", models.CharField(default=agents.ids.new, max_length=24, primary_key=True, serialize=False)),
                ("task", agents.fields.RedactedDocument()),
                ("model", models.TextField(default="")),
                ("cron", models.TextField()),
                ("timezone", models.TextField()),
                ("taint", models.TextField(default="")),
                ("due", models.DateTimeField(db_index=True, null=True)),
                ("skipped", models.TextField(default="")),
                (
                    "last_run",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="agents.run"
                    ),
                ),
                (
                    "seat",
                    models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name="+", to="agents.seat"),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Message",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("role", models.TextField()),
                ("text", agents.fields.RedactedDocument(null=True)),
                ("native", agents.fields.RedactedDocument(null=True)),
                ("call_id", models.TextField(default="")),
                ("tool", models.TextField(default="")),
                ("args", agents.fields.RedactedDocument(null=True)),
                ("exact_args", agents.fields.Document(null=True)),
                ("action_id", models.TextField(default="")),
                ("failed", models.BooleanField(default=False)),
                ("pictured", models.BooleanField(default=False)),
                ("created", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "conversation",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="messages",
                        to="crews.conversation",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["conversation", "id"], name="message_by_run"),
                    models.Index(
                        condition=models.Q(("text", None)), fields=["conversation", "id"], name="message_unanswered"
                    ),
                ],
            },
        ),
    ]
