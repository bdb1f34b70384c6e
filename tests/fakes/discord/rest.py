"""The REST API and the file host, with the faults and rate limits that a test can turn on."""

import asyncio
import json
import math
import re
import time
from collections import Counter

from aiohttp import web

from tests.fakes.chat import Reply, Upload
from tests.fakes.discord import rules
from tests.fakes.discord.rules import Refusal
from tests.fakes.discord.world import FORUM, TEXT, THREAD

NONCE_SECONDS = 120  # "A few minutes."
DRAFT_MARK = "writing…"  # Discord has no streams: a person knows a draft by this last line.


def respond(body, status=200, headers=None):
    if body is None:
        return web.Response(status=204, headers=headers)
    # A charset after the content type would leave discord.py's bodies unparsed.
    return web.Response(body=json.dumps(body).encode(), status=status, headers=headers, content_type="application/json")


def too_fast(seconds, *, everywhere=False, headers=None):
    headers = (headers or {}) | {"Retry-After": str(math.ceil(seconds)), "Via": "1.1 google"}
    if everywhere:
        headers["X-RateLimit-Global"] = "true"
    body = {"message": "You are being rate limited.", "retry_after": round(seconds, 3), "global": everywhere}
    return respond(body, 429, headers)


class Rest:
    def __init__(self, fake):
        self._fake, self._world = fake, fake.world
        self._windows = rules.Windows()
        self._nonces = {}
        self.calls = Counter()  # By operation.
        self.throttled = Counter()  # The calls that a rate limit turned away.
        self.nonce_seconds = NONCE_SECONDS

    def routes(self):
        channel, interactions = "/channels/{channel}", self._fake.interactions
        message = channel + "/messages/{message}"
        table = [
            ("GET", "/users/@me", "login", lambda: self._world.bot),
            ("GET", "/oauth2/applications/@me", "application", self.application),
            ("GET", "/guilds/{server}/members/{user}", "member", self.member),
            ("GET", channel, "channel", lambda channel: self._world.channel_payload(self._world.find(channel))),
            ("PATCH", channel, "unarchive", self.unarchive),
            ("GET", channel + "/messages", "history", self.history),
            ("GET", channel + "/threads/archived/public", "archived", self.archived),
            ("POST", channel + "/messages", "post", self.post),
            ("POST", channel + "/threads", "thread", self.forum_post),
            ("GET", message, "history", self.message),
            ("PATCH", message, "edit", self.edit),
            ("DELETE", message, "delete", self.delete),
            ("POST", message + "/threads", "thread", self.thread),
            ("PUT", message + "/reactions/{emoji}/@me", "react", self.react),
            ("PUT", "/applications/{application}/commands", "commands", interactions.register),
            ("POST", "/interactions/{interaction}/{token}/callback", "callback", interactions.callback),
            ("POST", "/webhooks/{application}/{token}", "followup", interactions.follow_up),
            ("PATCH", "/webhooks/{application}/{token}/messages/@original", "followup", interactions.follow_up),
        ]
        return [
            *(web.route(verb, "/api/v10" + path, self._endpoint(name, act)) for verb, path, name, act in table),
            web.get("/attachments/{attachment}/{name}", self.download),
        ]

    def _endpoint(self, operation, act):
        async def handle(request):
            arguments = dict(request.match_info) | dict(request.query) | await self._body(request)
            by_token = "token" in arguments  # Interactions need no bot token, and count against no limit.
            if not by_token and request.headers.get("Authorization") != f"Bot {self._fake.token}":
                return respond({"code": 0, "message": "401: Unauthorized"}, 401)
            name = "upload" if operation == "post" and "files" in arguments else operation
            self.calls[name] += 1
            refusal, headers = (None, {}) if by_token else self._limit(operation, arguments.get("channel"))
            if refusal is not None:
                self.throttled[name] += 1
                return refusal
            return await self._with_fault(name, request, lambda: self._act(name, act, arguments, headers))

        return handle

    async def _body(self, request):
        if request.content_type != "multipart/form-data":
            return {"body": await request.json()} if request.can_read_body else {}
        parts = {part.name: (part.filename, bytes(await part.read())) async for part in await request.multipart()}
        body = json.loads(parts.pop("payload_json")[1])
        described = {f"files[{file['id']}]": file.get("description") for file in body.get("attachments", [])}
        return {"body": body, "files": [Upload(name, data, described.get(key)) for key, (name, data) in parts.items()]}

    def _limit(self, operation, channel):
        if not self._fake.rate_limits:
            return None, {}
        left, seconds = self._windows.take("global")
        if left < 0:
            return too_fast(seconds, everywhere=True), {}
        if operation not in rules.RATES:
            return None, {}
        left, seconds = self._windows.take(operation, channel)
        headers = {
            "X-RateLimit-Bucket": operation,
            "X-RateLimit-Limit": str(rules.RATES[operation][0]),
            "X-RateLimit-Remaining": str(max(left, 0)),
            "X-RateLimit-Reset": f"{time.time() + seconds:.3f}",
            "X-RateLimit-Reset-After": f"{seconds + 0.001:.3f}",
        }
        return too_fast(seconds, headers=headers) if left < 0 else None, headers

    async def _with_fault(self, operation, request, act):
        match self._fake.failures[operation].popleft() if self._fake.failures[operation] else None:
            case "429":
                return too_fast(0.2)
            case "500":
                return respond({"code": 0, "message": "500: Internal Server Error"}, 500)
            case "forbidden":
                return respond({"code": 50013, "message": "Missing Permissions"}, 403)
            case "hang":
                await asyncio.Event().wait()  # Cancelled when the caller hangs up.
            case "lost":
                request.transport.abort()
        return act()

    def _act(self, operation, act, arguments, headers):
        try:
            return respond(act(**arguments), headers=headers)
        except Refusal as refusal:
            if refusal.invalid:
                self._fake.rejected.append(f"{operation}: {refusal}")
            return respond({"code": refusal.code, "message": str(refusal)}, refusal.status, headers)
        finally:
            self._fake.changed()

    async def download(self, request):
        self.calls["download"] += 1
        data = self._world.files.get(request.match_info["attachment"])
        if data is None or request.query.get("hm") != str(self._world.signature):
            return web.Response(status=404, text="This content is no longer available.")
        return await self._with_fault("download", request, lambda: web.Response(body=data))

    def application(self):
        return {
            "id": self._world.bot["id"],
            "name": "Threadcrew",
            "description": "",
            "icon": None,
            "bot_public": False,
            "bot_require_code_grant": False,
            "owner": self._world.user("owner"),
            "verify_key": "",
            "flags": 1 << 19 if self._fake.gateway.message_content else 0,
            "interactions_endpoint_url": self._fake.interactions.endpoint_url,
        }

    def member(self, server, user):
        if not (found := next((s for s in self._world.servers.values() if s.id == server), None)):
            raise Refusal(404, 10004, "Unknown Guild")
        if user not in found.members:
            raise Refusal(404, 10007, "Unknown Member")
        return self._world.member_payload(found, user)

    def history(self, channel, limit="50", before=None, after=None):
        rules.require(1 <= int(limit) <= 100, "limit: 1-100")
        rules.require(int(after or 0) >= 0, "after is a snowflake")
        found, page = self._world.find(channel), []
        if "read_message_history" in (found.parent or found).denied:
            return page
        for message in reversed(found.messages.values()):
            if int(message["id"]) <= int(after) if after else len(page) == int(limit):
                break
            if not before or int(message["id"]) < int(before):
                page.append(message)
        return [self._world.signed(message) for message in page[-int(limit) :]]

    def archived(self, channel, limit="50", before="9"):
        """The latest to be archived first."""
        rules.require(2 <= int(limit) <= 100, "limit: 2-100")
        parent = self._world.find(channel, "read_message_history")
        rules.require(parent.type in (TEXT, FORUM), "a channel with threads")
        threads = [c for c in self._world.channels.values() if c.parent is parent and c.type == THREAD and c.archived]
        threads = sorted((c for c in threads if c.archived_at < before), key=lambda c: c.archived_at, reverse=True)
        page = [self._world.channel_payload(thread) for thread in threads[: int(limit)]]
        return {"threads": page, "members": [], "has_more": len(threads) > len(page)}

    def _message(self, channel, message, *permissions):
        found = self._world.find(channel, *permissions)
        if message not in found.messages:
            raise Refusal(404, 10008, "Unknown Message")
        return found, found.messages[message]

    def message(self, channel, message):
        return self._world.signed(self._message(channel, message, "read_message_history")[1])

    def post(self, channel, body, files=()):
        found = self._world.find(channel, *(["attach_files"] if files else []))
        self._world.find(channel, "send_messages_in_threads" if found.parent else "send_messages")
        if found.type == FORUM:
            raise Refusal(400, 50008, "Cannot send messages in a non-text channel", invalid=True)
        if found.locked:
            raise Refusal(403, 160005, "Thread is locked")
        rules.check_message(body, files)
        earlier, when = self._nonces.get(body.get("nonce"), (None, -math.inf))
        if body.get("enforce_nonce") and time.monotonic() - when < self.nonce_seconds:
            message = self._message(earlier["channel_id"], earlier["id"])[1]
        elif reference := body.get("message_reference"):
            try:
                self._world.find(channel, "read_message_history")
            except Refusal:
                raise Refusal(403, 160002, "Cannot reply without permission to read message history") from None
            asked = found.messages.get(reference["message_id"])
            rules.require(asked or reference.get("fail_if_not_exists") is False, "unknown message_reference")
            message = self._publish(found, body, files, reply_to=asked)
        else:
            message = self._publish(found, body, files)
        return self._world.signed(message) | {"nonce": body.get("nonce")}

    def _publish(self, channel, body, files, **fields):
        fields |= {key: body[key] for key in ("flags", "components", "nonce") if body.get(key)}
        message = self._world.add_message(channel, self._world.bot, body.get("content") or "", files=files, **fields)
        if body.get("nonce"):
            self._nonces[body["nonce"]] = message, time.monotonic()
        uploads = [Upload(rules.stored_name(file.name), file.data, file.alt) for file in files]
        channel.replies[message["id"]] = Reply(message["id"], files=uploads)
        self._show(channel, message, body)
        return message

    def _show(self, channel, message, body):
        self._fake.pings += rules.pings(body)
        self._fake.unfurls += rules.unfurls(message["content"], message["flags"])
        reply = channel.replies[message["id"]]
        text, _, last = message["content"].rpartition("\n")
        text, footer = (text, last[3:]) if last.startswith("-# ") else (message["content"], "")
        reply.streaming = footer == DRAFT_MARK
        reply.text, reply.footer = text.rstrip(), "" if reply.streaming else re.sub(r"\\([^\w\s]|_)", r"\1", footer)
        reply.buttons = {button["label"]: button["custom_id"] for button in rules.components(message)}
        reply.versions.append(reply.text)

    def edit(self, channel, message, body):
        found, stored = self._message(channel, message)
        if message not in found.replies:
            raise Refusal(403, 50005, "Cannot edit a message authored by another user", invalid=True)
        if found.archived:
            raise Refusal(400, 50083, "Thread is archived")
        changes = {key: body[key] for key in ("content", "components", "flags") if key in body}
        rules.check_message(stored | changes, found.replies[message].files)
        stored |= changes
        stored["content"] = stored["content"].strip()
        self._show(found, stored, body)
        self._world.announce("MESSAGE_UPDATE", stored)
        return self._world.signed(stored)

    def delete(self, channel, message):
        found, _ = self._message(channel, message)
        if message not in found.replies:
            raise Refusal(403, 50013, "Missing Permissions", invalid=True)
        self._fake.delete_message(message)

    def react(self, channel, message, emoji):
        self._message(channel, message, "add_reactions", "read_message_history")
        if (message, emoji) not in self._fake.reactions[-100:]:
            self._fake.reactions.append((message, emoji))

    def thread(self, channel, message, body):
        found, _ = self._message(channel, message, "create_public_threads")
        if found.type != TEXT:
            raise Refusal(400, 50024, "Cannot execute action on this channel type", invalid=True)
        rules.sized(body["name"], 1, 100, "name")
        rules.require(body.get("auto_archive_duration", 60) in (60, 1440, 4320, 10080), "auto_archive_duration")
        if message in self._world.channels:
            raise Refusal(400, 160004, "A thread has already been created for this message")
        return self._world.channel_payload(self._world.start_thread(found, message, body["name"], self._world.bot))

    def forum_post(self, channel, body):
        forum = self._world.find(channel, "send_messages")
        rules.require(forum.type == FORUM, "a post needs a forum")
        rules.sized(body["name"], 1, 100, "name")
        rules.check_message(body["message"], ())
        thread = self._world.start_thread(forum, self._world.snowflake(), body["name"], self._world.bot)
        message = self._publish(thread, body["message"], (), id=thread.id)
        forum.replies[thread.id] = thread.replies[thread.id]
        return self._world.channel_payload(thread) | {"message": message}

    def unarchive(self, channel, body):
        thread = self._world.find(channel)
        if thread.locked:
            raise Refusal(403, 160005, "Thread is locked")
        thread.name = body.get("name", thread.name)
        self._world.set_archived(thread, body["archived"])
        return self._world.channel_payload(thread)
