from django.urls import path

from desk import views

urlpatterns = [path("<slug:slug>/", views.search_page)]
