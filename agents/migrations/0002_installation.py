from django.apps.registry import Apps
from django.db import migrations


def create_the_one_row(apps: Apps, schema_editor: object) -> None:
    apps.get_model("agents", "Installation").objects.create()


class Migration(migrations.Migration):
    dependencies = [("agents", "0001_initial")]
    operations = [migrations.RunPython(create_the_one_row)]
