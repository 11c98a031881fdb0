"""Variables, figures and files, put into words and images that an agent can take."""

from acp_magic.context.attachment import Attachment, with_attachments
from acp_magic.context.names import attach
from acp_magic.context.values import describe

__all__ = ["Attachment", "attach", "describe", "with_attachments"]
