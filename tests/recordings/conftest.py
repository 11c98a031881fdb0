import pytest


@pytest.fixture
def file(folder):
    return folder / "answers.jsonl"


@pytest.fixture
def replay(client, file):
    """As a colleague would: with no such agent."""

    def recording(path=file):
        client.set_custom_agents([])
        return client.recording(path, "replay")

    return recording


@pytest.fixture
def ask(client, fake, file):
    """One call, as in a run of the notebook of its own."""

    def call(prompt, mode="auto", **options):
        with client.recording(file, mode):
            return client.ask("fake", prompt, **options)

    return call
