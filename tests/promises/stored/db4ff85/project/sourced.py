# /// script
# dependencies = ["acme", "plugin @ git+https://git.invalid/plugin@main"]
#
# [[tool.uv.index]]
# name = "corp"
# url = "http://index.invalid/simple"
#
# [tool.pinproof]
# inputs = ["*.txt", "!*.md"]
# corners = ["script::*"]
# matrix = [{ python = "3.11", pins = { extra = "1.0" } }]
# known_issues = [{ check = "script", signature = "as locked", source = "https://example.org/code/6" }]
# ///
import acme
import plugin

raise ValueError(f"{acme.SOURCE} and {plugin.STATE}")
