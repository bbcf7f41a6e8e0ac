from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("launch", "0001_initial")]

    operations = [migrations.AddField(model_name="launch", name="unseen", field=models.BooleanField(default=False))]
