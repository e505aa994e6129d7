"""The HTTP service and its map."""

from nextplace.server.app import create_app
from nextplace.server.running import serve

__all__ = ["create_app", "serve"]
