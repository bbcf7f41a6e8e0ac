from django.db import migrations, models

import agents.fields


class Migration(migrations.Migration):
    dependencies = [("connectors", "0002_declined")]

    operations = [
        # A stored command may need anything of the operator's, so it stays unconfined until they confine it.
        migrations.AddField("connector", "confined", models.BooleanField(default=False)),
        migrations.AlterField("connector", "confined", models.BooleanField(default=True)),
        migrations.AddField("connector", "real_keys", models.BooleanField(default=False)),
        migrations.AddField("connector", "folders", agents.fields.Document(default=list)),
        migrations.AddField("connector", "read_only_folders", agents.fields.Document(default=list)),
        migrations.AddField("connector", "hosts", agents.fields.Document(default=list)),
        migrations.AddField("connector", "approved_hosts", agents.fields.Document(default=list)),
        migrations.AddField("connector", "needs", agents.fields.Document(default=dict)),
    ]
