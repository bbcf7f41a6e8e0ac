"""Validates a call's arguments against the JSON Schema of an upstream tool.

Validation fetches no remote reference, and no pattern in the schema can run forever.
"""

import itertools

import orjson

from agents.errors import MAX_FAULTS_NAMED, Invalid
from agents.tools.base import Json

MAX_COMPLAINT_LENGTH = 200


class Schema:
    def __init__(self, document: Json) -> None:
        import jsonschema_rs

        self._takes = document.get("properties")
        self.has_header_arguments = b'"x-mcp-header"' in orjson.dumps(document)
        # Why no arguments can be checked, if that is so.
        self.fault = ""
        try:
            # The mask keeps values out of the messages, since one may be a secret.
            self._validator = jsonschema_rs.validator_for(document, offline=True, validate_formats=False, mask="it")
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            self.fault = str(error).partition("\n")[0][:MAX_COMPLAINT_LENGTH]

    def check(self, tool: str, args: Json) -> None:
        if self._validator.is_valid(args):
            return
        errors = itertools.islice(self._validator.iter_errors(args), MAX_FAULTS_NAMED)
        faults = [{"loc": error.instance_path, "msg": error.message[:MAX_COMPLAINT_LENGTH]} for error in errors]
        takes = ", ".join(self._takes or ()) or "no arguments"
        raise Invalid("bad_arguments", f"{Invalid.describe(faults, 'args')} {tool} takes: {takes}.")
