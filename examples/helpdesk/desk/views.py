"""Anyone may open any tenant's page here. A real app takes the tenant from the user's account."""

from django.core.paginator import Paginator
from django.shortcuts import get_object_or_404, render

from desk.models import Article, Attachment, Org, Ticket
from ragsql.django import highlighted, search


def search_page(request, slug):
    org, query = get_object_or_404(Org, slug=slug), request.GET.get("q", "")

    tickets = search(Ticket.objects.all(), query, "tickets", tenant=org)
    if status := request.GET.get("status"):
        tickets = tickets.filter(status=status)
    page = Paginator(tickets.prefetch_related("tags"), 20).get_page(request.GET.get("page"))
    shown = [(ticket, highlighted(ticket.search_hit)) for ticket in page]

    articles = search(Article.objects.all(), query, "articles", tenant=org)
    files = Attachment.objects.filter(ticket__is_deleted=False).defer("data")
    files = search(files, query, "attachments", tenant=org)
    others = [*articles[:3], *files[:3]]
    context = {
        "page": page,
        "tickets": shown,
        "others": [(row.search_hit["title"], highlighted(row.search_hit)) for row in others],
    }
    return render(request, "desk/search.html", context)
