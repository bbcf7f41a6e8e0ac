"""The baseline server for the gate's benchmark: an empty django-ninja view under Daphne.

It has no middleware or authentication, and prints its port when it starts.
"""

import console.server.reactor  # noqa: F401  # isort: skip

import gc

from daphne.server import Server
from django.conf import settings

settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=["localhost"])

from django.core.asgi import get_asgi_application  # noqa: E402
from django.http import HttpResponse  # noqa: E402
from django.urls import path  # noqa: E402
from ninja import NinjaAPI  # noqa: E402

application = get_asgi_application()
api = NinjaAPI()


@api.get("/empty")
def empty(request):
    return HttpResponse(b"{}", headers={"Content-Length": "2"})


urlpatterns = [path("", api.urls)]
server = Server(application, ["tcp:port=0:interface=127.0.0.1"])
server.ready_callable = lambda: print(server.listening_addresses[0][1], flush=True)
gc.freeze()
server.run()
