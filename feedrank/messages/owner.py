"""Whose history a request or an event belongs to."""

from feedrank.messages.encoding import Id


def owner_of(user_id: Id | None, session_id: Id | None) -> str | None:
    """The user, else the session. An empty id names nobody, or signed-out visitors would share a history."""
    if user_id is not None and user_id != "":
        return f"user:{user_id}"
    if session_id is not None and session_id != "":
        return f"session:{session_id}"
    return None


def visitor_of(user_id: Id | None, session_id: Id | None) -> str | None:
    """For a user in a session: the owner of what that session did without a `user_id`."""
    return None if user_id in (None, "") or session_id in (None, "") else f"session:{session_id}"
