"""Key-shaped strings, built at run time so that none is in the repository whole."""

import base64
import hashlib
import random
import string


def noise(length, alphabet=string.ascii_letters + string.digits, seed=0):
    return "".join(random.Random(seed).choices(alphabet, k=length))


def pem(lines, kind="RSA PRIVATE"):
    return "\n".join([f"-----BEGIN {kind} KEY-----", *lines, f"-----END {kind} KEY-----", ""])


def pem_lines(count):
    return [base64.b64encode(hashlib.sha384(bytes([number])).digest()).decode() for number in range(count)]


KEYS = {
    "age-key": "AGE-SECRET-KEY-" + "1" + noise(58, string.ascii_uppercase),
    "api-key": "sk-" + "ant-api03-" + noise(95),
    "aws-key": "AKIA" + noise(16, string.ascii_uppercase),
    "digitalocean-token": "dop_" + "v1_" + noise(64, "0123456789abcdef"),
    "docker-token": "dckr_" + "pat_" + noise(27),
    "github-token": "ghp_" + noise(36),
    "gitlab-token": "glpat-" + noise(20),
    "google-key": "AIza" + noise(35),
    "google-token": "ya29." + noise(160),
    "groq-key": "gsk_" + noise(52),
    "huggingface-token": "hf_" + noise(34),
    "jwt": f"eyJ{noise(30)}.eyJ{noise(80)}.{noise(43)}",
    "linear-key": "lin_" + "api_" + noise(40),
    "npm-token": "npm_" + noise(36),
    "pypi-token": "pypi-" + "AgE" + noise(170),
    "seatwarden-token": "sws_" + noise(43),
    "sendgrid-key": f"SG.{noise(22)}.{noise(43)}",
    "shopify-token": "shpat_" + noise(32, "0123456789abcdef"),
    "slack-token": "xoxb-" + "1234567890-1234567890123-" + noise(24),
    "slack-webhook": f"hooks.slack.com/services/T{noise(8)}/B{noise(8)}/{noise(24)}",
    "stripe-key": "sk_" + "live_" + noise(24),
    "tailscale-key": "tskey-" + "auth-" + noise(45),
    "xai-key": "xai-" + noise(80),
}
