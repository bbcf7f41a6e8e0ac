"""The kinds of personal data that a seat can mask, and the form of their placeholders."""

import re
from enum import StrEnum


class PersonalKind(StrEnum):
    EMAIL = "email"
    PHONE = "phone"
    CARD = "card"
    IBAN = "iban"


TAG_LENGTH = 10
# Without its brackets, which a command may have escaped.
PLACEHOLDER = re.compile(rf"redacted:(?:{'|'.join(PersonalKind)})-[a-z2-7]{{{TAG_LENGTH}}}")
