"""ragsql in a Django project. This needs Django, and nothing else in ragsql imports it."""

from ragsql.django.clients import client
from ragsql.django.highlights import highlighted
from ragsql.django.operations import FollowTable, UnfollowTable
from ragsql.django.querysets import search

__all__ = ["FollowTable", "UnfollowTable", "client", "highlighted", "search"]
