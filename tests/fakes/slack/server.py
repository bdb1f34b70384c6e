"""The HTTP side of the Web API: encodings, tokens, scopes, rate limits, injected failures, and file transfers."""

import asyncio
import json

from aiohttp import web

from tests.fakes.slack.limits import Limits
from tests.fakes.slack.methods import SCOPES, Methods
from tests.fakes.slack.workspace import Invalid, SlackError

OPERATIONS = {
    "chat.postMessage": "post",
    "chat.startStream": "post",
    "chat.update": "edit",
    "chat.appendStream": "edit",
    "chat.stopStream": "edit",
    "files.completeUploadExternal": "upload",
    "conversations.history": "history",
    "conversations.replies": "history",
    "users.info": "member",
}
JSON_ARGUMENTS = ("blocks", "chunks", "files", "metadata", "view")
SIGN_IN_PAGE = "<!DOCTYPE html><html><head><title>Slack</title></head><body>Sign in to your workspace</body></html>"


def _token(request):
    return request.headers.get("Authorization", "").removeprefix("Bearer ")


async def _arguments(request):
    body = await request.json() if request.content_type == "application/json" else await request.post()
    args = {name: value for name, value in {**request.query, **body}.items() if value is not None}
    return args | {name: json.loads(args[name]) for name in JSON_ARGUMENTS if isinstance(args.get(name), str)}


class Server:
    def __init__(self, slack):
        self.slack = slack
        self._methods = Methods(slack)
        self._limits = Limits()

    def _authorise(self, method, token):
        wanted, other = self.slack.bot_token, self.slack.app_token
        if method == "apps.connections.open":
            wanted, other = other, wanted
        if token != wanted:
            raise SlackError({"": "not_authed", other: "not_allowed_token_type"}.get(token, "invalid_auth"))
        scope = SCOPES.get(method) or SCOPES.get(method.partition(".")[0])
        if scope and scope not in self.slack.scopes:
            raise SlackError("missing_scope", scope)

    def _perform(self, method, args, token):
        try:
            self._authorise(method, token)
            if not (handler := getattr(self._methods, method.replace(".", "_"), None)):
                raise Invalid("unknown_method")
            try:
                return {"ok": True, **handler(args)}
            except KeyError as missing:
                raise Invalid("invalid_arguments", f"missing {missing}") from missing
        except SlackError as error:
            if isinstance(error, Invalid):
                self.slack.rejected.append(f"{method}: {error}")
            needed = {"needed": str(error).partition(": ")[2]} if error.code == "missing_scope" else {}
            return {"ok": False, "error": error.code, **needed}
        finally:
            self.slack.changed()

    async def call(self, request):
        method, args = request.match_info["method"], await _arguments(request)
        self.slack.calls[method] += 1
        planned = self.slack.failures[method] or self.slack.failures[OPERATIONS.get(method)]
        how = planned.popleft() if planned else None
        if how:
            self.slack.changed()
        if how == "hang":
            await asyncio.Event().wait()  # Cancelled when either side closes the connection.
        if how == "500":
            return web.Response(status=500, text="<html>Server Error</html>", content_type="text/html")
        if how == "forbidden":
            return web.json_response({"ok": False, "error": "restricted_action"})
        if wait := (how == "429") or (self.slack.rate_limits and self._limits.wait(method, args.get("channel"))):
            self.slack.throttled[method] += 1
            headers = {"Retry-After": str(int(wait))}
            return web.json_response({"ok": False, "error": "ratelimited"}, status=429, headers=headers)
        body = self._perform(method, args, _token(request) or args.get("token", ""))
        if how == "lost":
            request.transport.abort()
        return web.json_response(body, headers={"x-oauth-scopes": ",".join(sorted(self.slack.scopes))})

    async def upload(self, request):
        file = self.slack.workspace.files[request.match_info["file"]]
        file.data = await request.read()
        return web.Response(text=f"OK - {len(file.data)}")

    async def download(self, request):
        if _token(request) != self.slack.bot_token or "files:read" not in self.slack.scopes:
            return web.Response(text=SIGN_IN_PAGE, content_type="text/html")
        if not (file := self.slack.workspace.files.get(request.match_info["file"])):
            raise web.HTTPNotFound
        if location := self.slack.redirects.get(file.name):
            raise web.HTTPFound(location)
        return web.Response(body=file.data, content_type=file.wire["mimetype"])
