"""Runs Cempala and the real agent CLIs in a throwaway home, against a scripted model on loopback."""

from .client import Client, ToolError
from .home import ACP_AGENTS, AGENTS, BINARY, CLIS, ROOT, WORKERS, Lab, wait_until

__all__ = ["ACP_AGENTS", "AGENTS", "BINARY", "CLIS", "ROOT", "WORKERS", "Client", "Lab", "ToolError", "wait_until"]
