"""The template filters that lead from a script to its calls, and from a call to its script."""

from django import template

from agents.scripts import calls

register = template.Library()
register.filter("script_calls", calls.of)
register.filter("calling_script", calls.script_of)
