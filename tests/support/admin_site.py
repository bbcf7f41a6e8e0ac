"""A real Django admin on loopback. It prints its port; its argument is a folder, and its input the password."""

import sys

import django
from django.conf import settings
from django.core.management import call_command
from django.core.servers.basehttp import ThreadedWSGIServer, WSGIRequestHandler
from django.core.wsgi import get_wsgi_application
from django.urls import path

urlpatterns = []


class Server(ThreadedWSGIServer):
    def server_bind(self):
        # The parent would look up the address's name in DNS.
        self.socket.bind(self.server_address)
        self.server_name, self.server_port = self.socket.getsockname()
        self.setup_environ()


def serve(folder, password):
    processors = ["django.contrib.auth.context_processors.auth", "django.template.context_processors.request"]
    processors.append("django.contrib.messages.context_processors.messages")
    templates = {"BACKEND": "django.template.backends.django.DjangoTemplates", "APP_DIRS": True}
    settings.configure(
        SECRET_KEY=password[::-1],
        ALLOWED_HOSTS=["127.0.0.1"],
        ROOT_URLCONF=__name__,
        STATIC_URL="/static/",
        DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": f"{folder}/admin.sqlite3"}},
        PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
        TEMPLATES=[templates | {"OPTIONS": {"context_processors": processors}}],
        INSTALLED_APPS=[
            f"django.contrib.{app}" for app in ("admin", "auth", "contenttypes", "sessions", "messages", "staticfiles")
        ],
        MIDDLEWARE=[
            "django.contrib.sessions.middleware.SessionMiddleware",
            "django.middleware.csrf.CsrfViewMiddleware",
            "django.contrib.auth.middleware.AuthenticationMiddleware",
            "django.contrib.messages.middleware.MessageMiddleware",
        ],
    )
    django.setup()
    from django.contrib import admin, auth
    from django.contrib.staticfiles.handlers import StaticFilesHandler

    urlpatterns.append(path("admin/", admin.site.urls))
    call_command("migrate", verbosity=0)
    auth.get_user_model().objects.create_superuser("clerk", password=password)
    server = Server(("127.0.0.1", 0), WSGIRequestHandler)
    server.set_app(StaticFilesHandler(get_wsgi_application()))
    print(server.server_port, flush=True)
    server.serve_forever()


if __name__ == "__main__":
    serve(sys.argv[1], input())
