import string

from django.db import migrations

from audit.triggers import TRIGGERS

# audit.words splits the text, so the tokenizer must break at spaces only. The quote is escaped for FTS5, then for SQL.
PUNCTUATION = string.punctuation.replace("'", "''").replace('"', '""')
INDEX = f"""CREATE VIRTUAL TABLE audit_index
USING fts5(words, content='', columnsize=0, tokenize="ascii tokenchars '{PUNCTUATION}'")"""
WORDS = "CREATE VIRTUAL TABLE audit_words USING fts5vocab(audit_index, instance)"


class Migration(migrations.Migration):
    dependencies = [("audit", "0001_initial")]

    operations = [
        migrations.RunSQL([*TRIGGERS, INDEX, WORDS]),
        migrations.RunSQL(
            ["INSERT INTO audit_upkeep (id, indexed, compactions, has_key, fault) VALUES (1, 0, 0, FALSE, '')"]
        ),
    ]
