from django.db import migrations

import agents.fields


class Migration(migrations.Migration):
    dependencies = [
        ("launch", "0002_unseen"),
    ]

    operations = [
        migrations.AddField(
            model_name="launch",
            name="project_path",
            field=agents.fields.Document(default=list),
        ),
    ]
