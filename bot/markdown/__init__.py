"""Markdown is the bot's own text format. These pure functions write it, check it and fit it to chat."""

from bot.markdown.drafts import safe_prefix
from bot.markdown.inline import map_prose
from bot.markdown.linking import defuse_images, drop_links, links, replace_links
from bot.markdown.simplifying import simplify
from bot.markdown.splitting import split
from bot.markdown.tables import align_tables, shorten_tables
from bot.markdown.urls import addresses, canonical
from bot.markdown.writing import escape, fence, link

__all__ = [
    "addresses",
    "align_tables",
    "canonical",
    "defuse_images",
    "drop_links",
    "escape",
    "fence",
    "link",
    "links",
    "map_prose",
    "replace_links",
    "safe_prefix",
    "shorten_tables",
    "simplify",
    "split",
]
