"""The functions of `import acp_magic as acp`: those of a default client, which the magics share."""

from acp_magic.client import Client

client = Client()

ask = client.ask
compare = client.compare
batch = client.batch
tasks_from_git = client.tasks_from_git
validate = client.validate
judge = client.judge
votes = client.votes
load = client.load
history = client.history
metrics = client.metrics
recording = client.recording
manager = client.manager
register_agent = client.register_agent
set_custom_agents = client.set_custom_agents
get_agent = client.get_agent
detect_agents = client.detect_agents
available_agents = client.available_agents
load_ipython_extension = client.load_magics
unload_ipython_extension = client.unload_magics
