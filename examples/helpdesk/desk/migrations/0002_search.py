from django.db import migrations
from django.db.models import Q

from ragsql.django import FollowTable


class Migration(migrations.Migration):
    dependencies = [("desk", "0001_initial")]

    operations = [
        FollowTable(
            "Ticket",
            "tickets",
            title="subject",
            content=["body", "comments__body", "tags__name"],
            metadata=["status", "tags__name"],
            where=Q(is_deleted=False),
            tenant="org",
        ),
        FollowTable(
            "Article",
            "articles",
            title="title",
            content=["html"],
            formats={"html": "html"},
            where=Q(is_draft=False),
            tenant="org",
        ),
        FollowTable(
            "Attachment",
            "attachments",
            title="name",
            content=["data"],
            formats={"data": {"name": "name"}},
            tenant="org",
        ),
    ]
