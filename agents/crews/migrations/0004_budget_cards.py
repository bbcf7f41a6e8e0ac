from django.db import migrations

import agents.fields


class Migration(migrations.Migration):
    dependencies = [("crews", "0003_sign_ins")]

    operations = [
        migrations.AddField(model_name="account", name="inherited", field=agents.fields.Document(default=list)),
        migrations.AddField(model_name="account", name="needs", field=agents.fields.Document(default=dict)),
    ]
