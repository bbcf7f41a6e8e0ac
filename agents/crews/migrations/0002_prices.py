from django.db import migrations, models

import agents.fields


class Migration(migrations.Migration):
    dependencies = [("crews", "0001_initial")]

    operations = [
        migrations.AddField(model_name="provider", name="prices", field=agents.fields.Document(default=dict)),
        migrations.AddField(model_name="account", name="cost_chosen", field=models.BooleanField(default=False)),
    ]
