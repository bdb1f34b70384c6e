"""The rules of conversation, written once for every platform."""
