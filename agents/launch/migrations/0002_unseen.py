from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("launch", "0001_initial")]

    operations = [
        migrations.AddField(model_name="launch", name="unseen", field=models.BooleanField(default=False)),
        migrations.AddIndex(model_name="launch", index=models.Index(fields=["ended"], name="launch_by_end")),
        migrations.AddIndex(
            model_name="launch",
            index=models.Index(condition=models.Q(("unseen", True)), fields=["id"], name="launch_unseen"),
        ),
    ]
