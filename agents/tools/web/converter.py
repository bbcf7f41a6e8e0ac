"""The subprocess that converts one HTML page to Markdown, for `agents.tools.web.markdown`.

It reads a URL, a newline and the HTML on standard input, and prints JSON.
"""

import json
import sys

from html_to_markdown import ConversionOptions, PreprocessingOptions, convert

MAX_MEMORY_BYTES = 1024**3
MAX_CPU_SECONDS = 20
MAX_CHARACTERS = 5_000_000


def main() -> None:
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
        resource.setrlimit(resource.RLIMIT_CPU, (MAX_CPU_SECONDS, MAX_CPU_SECONDS))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    url, _, html = sys.stdin.buffer.read().decode().partition("\n")
    options = ConversionOptions(
        base_url=url,
        compact_tables=True,
        extract_metadata=False,
        inline_data_media="alt_text_only",
        # Its clean-up drops navigation, which an agent needs to get around, and forms, which wrap some whole pages.
        preprocessing=PreprocessingOptions(enabled=False),
    )
    result = convert(html, options)
    text = result.content or ""
    too_deep = any(str(warning.kind) == "depth_limit_exceeded" for warning in result.warnings)
    json.dump([text[:MAX_CHARACTERS], len(text) > MAX_CHARACTERS, too_deep], sys.stdout)


if __name__ == "__main__":
    main()
