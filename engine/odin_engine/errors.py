"""The one exception that callers show to a user."""


class OdinError(Exception):
    """Input that cannot be used. The message names the cause in a user's words."""
