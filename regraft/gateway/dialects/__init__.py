"""The APIs that agents may speak. Each becomes a chat request, under the one allow-list."""

from regraft.gateway.dialects import chat, messages, responses

DIALECTS = {
    "/v1/chat/completions": chat.DIALECT,
    "/v1/messages": messages.DIALECT,
    "/v1/responses": responses.DIALECT,
}
