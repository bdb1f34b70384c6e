"""The Web API's methods. `chat.postMessage` is `chat_postMessage`; each takes the arguments and returns the body."""

from itertools import islice

from tests.fakes.chat import Reply, Upload
from tests.fakes.slack import blocks
from tests.fakes.slack.blocks import require
from tests.fakes.slack.workspace import APP, BOT, BOT_USER, TEAM, SlackError

UPDATE_TEXT_CHARACTERS = 4_000
STREAM_BYTES = 11_000
SCOPES = {
    "assistant": "chat:write",
    "chat": "chat:write",
    "files": "files:write",
    "files.info": "files:read",
    "reactions": "reactions:write",
    "users": "users:read",
    "users.conversations": "channels:read",
    "conversations": "channels:history",
    "conversations.info": "channels:read",
    "conversations.members": "channels:read",
}
READ_SCOPES = {"channel": "channels:read", "group": "groups:read", "im": "im:read", "mpim": "mpim:read"}


def _on(value):
    return value in (True, 1, "1", "true")


def _off(value):
    return value in (False, 0, "0", "false")


def _metadata(args):
    if (metadata := args.get("metadata")) is None:
        return {}
    valid = isinstance(metadata.get("event_type"), str) and isinstance(metadata.get("event_payload"), dict)
    require(valid, "metadata needs event_type and event_payload", "invalid_metadata_format")
    return {"metadata": metadata}


def _within(messages, args):
    oldest, latest = float(args.get("oldest") or 0), float(args.get("latest") or "inf")
    edges = (oldest, latest) if _on(args.get("inclusive")) else ()
    return (message for message in messages if oldest < float(message.ts) < latest or float(message.ts) in edges)


class Methods:
    def __init__(self, slack):
        self.slack = slack
        self.workspace = slack.workspace

    def auth_test(self, args):
        team = {"url": "https://home.slack.com/", "team": "Home", "team_id": TEAM}
        team |= {"enterprise_id": self.slack.enterprise} if self.slack.enterprise else {}
        return team | {"user": "threadcrew", "user_id": BOT_USER, "bot_id": BOT}

    def apps_connections_open(self, args):
        return {"url": self.slack.events.new_url()}

    # People and channels

    def _page(self, items, args):
        start = int(args.get("cursor") or 0)
        size = min(int(args.get("limit") or 100), self.slack.page_size)
        page = list(islice(items, start, start + size + 1))
        more = len(page) > size
        return page[:size], {"has_more": more, "response_metadata": {"next_cursor": str(start + size) if more else ""}}

    def users_info(self, args):
        if args["user"] not in self.workspace.users:
            raise SlackError("user_not_found")
        return {"user": self.workspace.users[args["user"]]}

    def users_list(self, args):
        page, rest = self._page((user for user in self.workspace.users.values() if user["team_id"] == TEAM), args)
        return {"members": page, **rest}

    def users_conversations(self, args):
        kinds = args.get("types", "public_channel").replace("public_", "").split(",")
        channels = (c for c in self.workspace.channels.values() if c.joined and c.kind in kinds)
        page, rest = self._page(({"id": c.id, "is_im": c.kind == "im"} for c in channels), args)
        return {"channels": page, **rest}

    def _visible(self, channel_id):
        channel = self.workspace.channels.get(channel_id)
        if not channel or (channel.kind != "channel" and not channel.joined):
            raise SlackError("channel_not_found")
        if (scope := READ_SCOPES[channel.kind]) not in self.slack.scopes:
            raise SlackError("missing_scope", scope)
        return channel

    def conversations_info(self, args):
        """A DM has few of a channel's fields."""
        channel = self._visible(args["channel"])
        info = {"id": channel.id, "is_im": channel.kind == "im", "is_org_shared": False}
        if channel.kind == "im":
            info["user"] = channel.people[0]
        else:
            info |= dict.fromkeys(("is_shared", "is_ext_shared", "is_pending_ext_shared"), False)
            info |= {"name": channel.name, "is_private": channel.kind != "channel", "is_mpim": channel.kind == "mpim"}
            info |= {"pending_shared": [], "pending_connected_team_ids": [], "is_member": channel.joined}
        return {"channel": info | channel.flags}

    def conversations_members(self, args):
        page, rest = self._page([*self._visible(args["channel"]).people, BOT_USER], args)
        return {"members": page, **rest}

    # Reading

    def _listing(self, messages, args):
        hidden = () if _on(args.get("include_all_metadata")) else ("metadata",)
        return [{name: value for name, value in m.wire.items() if name not in hidden} for m in messages]

    def conversations_history(self, args):
        page, rest = self._page(_within(reversed(self.workspace.joined(args["channel"]).top.values()), args), args)
        return {"messages": self._listing(page, args), **rest}

    def conversations_replies(self, args):
        """Every page begins with the root, whatever the range."""
        root = self.workspace.find(args["channel"], args["ts"], "thread_not_found")
        page, rest = self._page(_within(self.workspace.threads.get(root.ts, {}).values(), args), args)
        return {"messages": self._listing([root, *page], args), **rest}

    # Writing

    def _add(self, channel, thread_ts, **fields):
        self.workspace.joined(channel)
        message = self.workspace.add(channel, thread_ts, user=BOT_USER, bot_id=BOT, app_id=APP, team=TEAM, **fields)
        message.reply = Reply(message.ts)
        self.slack.statuses.pop(thread_ts, None)
        self.slack.announce(message)
        return message

    def _show(self, message, seen, *, unfurl):
        reply = message.reply
        reply.text, reply.footer, reply.buttons = seen.text, seen.footer, seen.buttons
        if reply.versions[-1:] != [reply.text]:
            reply.versions.append(reply.text)
        self.slack.notice(seen, unfurl=unfurl)
        return {"channel": message.channel, "ts": message.ts, "message": message.wire}

    def _ours(self, args, refusal):
        message = self.workspace.find(args["channel"], args["ts"])
        if message.reply is None:
            raise SlackError(refusal)
        return message

    def chat_postMessage(self, args):
        seen = blocks.read_message(args, self.workspace.files)
        content = {"text": args.get("text", ""), "blocks": args.get("blocks", []), **_metadata(args)}
        message = self._add(args["channel"], args.get("thread_ts"), **content)
        return self._show(message, seen, unfurl=not (_off(args.get("unfurl_links")) and _off(args.get("unfurl_media"))))

    def chat_update(self, args):
        """Slack decides on previews when a message is posted, and not again. Metadata that is left out stays."""
        seen = blocks.read_message(args, self.workspace.files, text_limit=UPDATE_TEXT_CHARACTERS)
        message = self._ours(args, "cant_update_message")
        if message.stream:
            raise SlackError("streaming_state_conflict")
        previous = dict(message.wire)
        message.wire.update(_metadata(args), text=args.get("text", ""), blocks=args.get("blocks", []))
        self.slack.announce_edit(message, previous)
        return self._show(message, seen, unfurl=False)

    def chat_delete(self, args):
        self.slack.delete_message(self._ours(args, "cant_delete_message").ts)
        return {"channel": args["channel"], "ts": args["ts"]}

    def chat_postEphemeral(self, args):
        seen = blocks.read_message(args, self.workspace.files)
        self.workspace.joined(args["channel"])
        self.slack.interactions.whisper(args["user"], args["channel"], seen)
        return {"message_ts": self.workspace.new_ts()}

    def assistant_threads_setStatus(self, args):
        """An empty status clears it, and so does our next post in the thread."""
        self.workspace.find(args["channel_id"], args["thread_ts"], "invalid_thread_ts")
        self.slack.statuses[args["thread_ts"]] = args["status"]
        return {}

    def reactions_add(self, args):
        message = self.workspace.find(args["channel"], args["timestamp"])
        reactions = message.wire.setdefault("reactions", [])
        if any(reaction["name"] == args["name"] for reaction in reactions):
            raise SlackError("already_reacted")
        reactions.append({"name": args["name"], "users": [BOT_USER], "count": 1})
        self.slack.reactions.append((message.ts, args["name"]))
        return {}

    # Streams, which have no way to turn previews off

    def _extended(self, content, mode, args):
        """The blocks of a stream once `args` is appended, and how they look."""
        both = "markdown_text" in args and "chunks" in args
        require(not both, "text or chunks", "cannot_provide_both_markdown_text_and_chunks")
        require(("markdown_text" if mode == "chunks" else "chunks") not in args, mode, "streaming_mode_mismatch")
        content = list(content)
        for chunk in args.get("chunks") or [{"type": "markdown_text", "text": args.get("markdown_text", "")}]:
            require(chunk.get("type") in ("markdown_text", "blocks"), chunk.get("type"), "invalid_chunks")
            if chunk["type"] == "blocks":
                content += chunk["blocks"]
            elif content and content[-1]["type"] == "markdown":
                content[-1] = {"type": "markdown", "text": content[-1]["text"] + chunk["text"]}
            elif chunk["text"]:
                content.append({"type": "markdown", "text": chunk["text"]})
        size = sum(len(block["text"].encode()) for block in content if block["type"] == "markdown")
        require(size <= STREAM_BYTES, "a stream's text", "msg_too_long")
        content += args.get("blocks") or []
        return content, blocks.read(content, self.workspace.files)

    def chat_startStream(self, args):
        if not self.slack.native_streams:
            raise SlackError("not_allowed")
        if self.workspace.joined(args["channel"]).kind != "im":
            for name in ("recipient_user_id", "recipient_team_id"):
                require(args.get(name), "needed outside DMs", f"missing_{name}")
            recipient = self.workspace.users.get(args["recipient_user_id"], {})
            require(recipient.get("team_id") == args["recipient_team_id"], "the recipient", "user_not_found")
        mode = "chunks" if "chunks" in args else "text"
        content, seen = self._extended([], mode, args)
        message = self._add(args["channel"], args["thread_ts"], text="", blocks=content)
        message.stream, message.reply.streaming = mode, True
        return self._show(message, seen, unfurl=True)

    def chat_appendStream(self, args):
        require(args.get("markdown_text") or args.get("chunks"), "nothing to append", "invalid_arguments")
        return self._append(args)

    def chat_stopStream(self, args):
        metadata = _metadata(args)
        body = self._append(args)
        body["message"].update(metadata)
        self.slack.end_stream(args["ts"])
        return body

    def _append(self, args):
        message = self._ours(args, "message_not_owned_by_app")
        if not message.stream:
            raise SlackError("message_not_in_streaming_state")
        message.wire["blocks"], seen = self._extended(message.wire["blocks"], message.stream, args)
        return self._show(message, seen, unfurl=True)

    # Files

    def _file(self, file_id):
        if self.workspace.files.get(file_id) is None:
            raise SlackError("file_not_found")
        return self.workspace.files[file_id]

    def files_getUploadURLExternal(self, args):
        require(0 < int(args["length"]) <= 2**30, "length", "invalid_arguments")
        require(len(args.get("alt_txt", "")) <= 1000, "alt_txt", "alt_txt_too_large")
        file = self.workspace.add_file(self.slack.url, args["filename"], alt=args.get("alt_txt"))
        return {"file_id": file.id, "upload_url": f"{self.slack.url}/upload/{file.id}"}

    def files_completeUploadExternal(self, args):
        files = [self._file(entry["id"]) for entry in args["files"]]
        for file, entry in zip(files, args["files"], strict=True):
            require(file.data is not None and not file.completed, "upload once, then complete once", "file_not_found")
            file.title, file.completed = entry.get("title", ""), True
        wires = [file.wire for file in files]
        if channel := args.get("channel_id"):
            seen = blocks.Seen()
            seen.texts.append(blocks.read_mrkdwn(args.get("initial_comment", ""), seen))
            message = self._add(channel, args.get("thread_ts"), text=seen.text, files=wires, upload=True)
            message.reply.files = [Upload(file.name, file.data, file.alt) for file in files]
            for file in files:
                file.message = message
            self._show(message, seen, unfurl=True)
        return {"files": wires}

    def files_info(self, args):
        return {"file": self._file(args["file"]).wire}

    def files_delete(self, args):
        file = self._file(args["file"])
        self.workspace.files[file.id] = None
        if file.message and file.message.ts in self.workspace.messages:
            self.slack.delete_message(file.message.ts)
        return {}

    # Modals

    def views_open(self, args):
        return {"view": self.slack.interactions.open_view(args["trigger_id"], args["view"])}

    def views_update(self, args):
        return {"view": self.slack.interactions.update_view(args["view_id"], args["view"])}
