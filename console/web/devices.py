"""Names a browser and its system from the User-Agent header, so that the operator can tell sign-ins apart.

The name is made of the words listed here, and so never holds text that a client chose.
"""

# The first match wins, since most browsers also name those that they descend from.
_BROWSERS = {
    "Edg": "Edge",
    "OPR/": "Opera",
    "SamsungBrowser/": "Samsung Internet",
    "Firefox/": "Firefox",
    "FxiOS/": "Firefox",
    "Chrome/": "Chrome",
    "CriOS/": "Chrome",
    "Safari/": "Safari",
}
_SYSTEMS = {
    "iPhone": "iPhone",
    "iPad": "iPad",
    "Android": "Android",
    "CrOS": "ChromeOS",
    "Macintosh": "macOS",
    "Windows": "Windows",
    "Linux": "Linux",
}


def name(user_agent: str) -> str:
    browser = next((known for mark, known in _BROWSERS.items() if mark in user_agent), "A browser")
    system = next((known for mark, known in _SYSTEMS.items() if mark in user_agent), "")
    return f"{browser} on {system}" if system else browser
