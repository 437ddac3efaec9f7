import uuid

from django.db import models


class Org(models.Model):
    """A tenant."""

    slug = models.SlugField(unique=True)


class Tag(models.Model):
    org = models.ForeignKey(Org, models.CASCADE)
    name = models.CharField(max_length=50)


class Ticket(models.Model):
    org = models.ForeignKey(Org, models.CASCADE)
    subject = models.CharField(max_length=200)
    body = models.TextField(blank=True)
    status = models.CharField(max_length=10, default="open")
    is_deleted = models.BooleanField(default=False)
    tags = models.ManyToManyField(Tag, blank=True)


class Comment(models.Model):
    ticket = models.ForeignKey(Ticket, models.CASCADE, related_name="comments")
    body = models.TextField()


class Attachment(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    org = models.ForeignKey(Org, models.CASCADE)
    ticket = models.ForeignKey(Ticket, models.CASCADE, related_name="attachments")
    name = models.CharField(max_length=200)
    data = models.BinaryField()


class Article(models.Model):
    org = models.ForeignKey(Org, models.CASCADE)
    title = models.CharField(max_length=200)
    summary = models.TextField(blank=True, default="")
    body = models.TextField()  # HTML
    is_draft = models.BooleanField(default=False)
