from django.db import migrations, models
from django.db.models import Q

from ragsql.django import FollowTable


class Migration(migrations.Migration):
    dependencies = [("desk", "0002_search")]

    operations = [
        migrations.RenameField("Article", "html", "body"),
        migrations.AddField("Article", "summary", models.TextField(blank=True, default="")),
        FollowTable(
            "Article",
            "articles",
            title="title",
            content=["summary", "body"],
            formats={"body": "html"},
            where=Q(is_draft=False),
            tenant="org",
        ),
    ]
