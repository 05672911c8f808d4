"""The one exception that operators show to a user."""


class UserError(Exception):
    """Something that the user can put right. The message names the cause in their words."""
