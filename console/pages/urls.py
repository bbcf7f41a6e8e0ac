"""The URL patterns of all pages.

All except sign-in and the static files are wrapped in the sign-in check here, so no page can omit it.
"""

from django.urls import URLPattern, path, re_path

from console.pages import assets, presence, signin, site
from console.pages.operator_zone import in_operators_zone
from console.pages.replies import guarded, no_such_page

_private = [*site.ROUTES, re_path("", no_such_page)]

urlpatterns = [
    path("static/<version>/<path:name>", assets.serve),
    path("signin", signin.by_token, name="signin"),
    path("signin/<code>", signin.by_link),
    path("signed-in", signin.check),
    *(
        URLPattern(
            route.pattern, guarded(presence.noted(in_operators_zone(route.callback))), route.default_args, route.name
        )
        for route in _private
    ),
]
