"""Code that runs inside an agent's own Python, where acp_magic is not installed.

These modules import only each other, the standard library and the agent, whose Python may be
older than ours.
"""
