from django.test import TestCase, TransactionTestCase

import ragsql
from desk.models import Article, Attachment, Org, Ticket
from ragsql.django import client, search


class SearchTests:
    def setUp(self):
        self.north, self.south = (Org.objects.create(slug=slug) for slug in ("north", "south"))
        self.jam = Ticket.objects.create(
            org=self.north, subject="Printer jams", body="Paper sticks in the second tray."
        )
        self.bill = Ticket.objects.create(
            org=self.north, subject="Charged twice", body="My card was billed two times."
        )

    def found(self, query, model=Ticket, org=None):
        collection = f"{model.__name__.lower()}s"
        rows = model.objects.all()
        return list(search(rows, query, collection, tenant=org or self.north, mode="keyword"))

    def test_a_ticket_is_found_by_a_new_comment(self):
        self.jam.comments.create(body="We replaced the roller.")
        found = search(Ticket.objects.all(), "roller", "tickets", tenant=self.north, mode="keyword")
        self.assertEqual(list(found), [self.jam])

    def test_a_ticket_is_found_by_meaning(self):
        client().drain()
        found = search(Ticket.objects.all(), "a double payment", "tickets", tenant=self.north)
        self.assertEqual(found.first(), self.bill)

    def test_a_ticket_is_found_by_its_tags_name(self):
        tag = self.jam.tags.create(org=self.north, name="hardware")
        self.assertEqual(self.found("hardware"), [self.jam])
        tag.name = "equipment"
        tag.save()
        client().drain()
        self.assertEqual((self.found("hardware"), self.found("equipment")), ([], [self.jam]))

    def test_a_tenant_finds_only_its_own_and_must_be_named(self):
        slow = Ticket.objects.create(org=self.south, subject="Printer is slow")
        self.assertEqual(self.found("printer"), [self.jam])
        self.assertEqual(self.found("printer", org=self.south), [slow])
        with self.assertRaisesRegex(ragsql.Error, "tenant"):
            list(search(Ticket.objects.all(), "printer", "tickets"))

    def test_drafts_and_deleted_tickets_stay_out(self):
        Ticket.objects.filter(pk=self.jam.pk).update(is_deleted=True)
        draft = Article.objects.create(org=self.north, body="<p>Printers</p>", is_draft=True)
        self.assertEqual(self.found("printer") + self.found("printer", Article), [])
        draft.is_draft = False
        draft.save()
        self.assertEqual(self.found("printer", Article), [draft])

    def test_an_article_is_read_as_html(self):
        body = "<style>p { color: red }</style><p>Cr&egrave;me on the <b>keyboard</b></p>"
        Article.objects.create(org=self.north, title="Spills", body=body)
        client().drain()
        [article] = self.found("crème", Article)
        self.assertNotIn("<", article.search_hit["content"])
        self.assertEqual(self.found("color", Article), [])

    def test_an_attachment_is_read_as_a_file(self):
        note = rb"{\rtf1\ansi The fuser overheats.}"
        file = Attachment.objects.create(org=self.north, ticket=self.jam, name="a.rtf", data=note)
        client().drain()
        self.assertEqual(self.found("fuser", Attachment), [file])
        self.assertEqual(self.found("ansi", Attachment), [])

    def test_the_page_is_filtered_paged_and_highlighted(self):
        Ticket.objects.bulk_create(
            Ticket(org=self.north, subject=f"Tray {n}", body="Out of paper.", status="closed")
            for n in range(21)
        )
        client().drain()
        page = self.client.get("/north/", {"q": "paper", "page": 2})
        self.assertContains(page, "22 tickets")
        self.assertContains(page, "<h2>", count=2)
        page = self.client.get("/north/", {"q": "paper", "status": "open"})
        self.assertContains(page, "1 ticket<")
        self.assertContains(page, "<mark>Paper</mark> sticks")
        self.assertContains(self.client.get("/south/", {"q": "paper"}), "0 tickets")


class RolledBackTests(SearchTests, TestCase):
    """Each runs in a transaction that is rolled back."""


class FlushedTests(SearchTests, TransactionTestCase):
    """The same, but they commit, and the tables are emptied after each."""
