"""Each thread records to the file of its own `with` block, or else to the main thread's."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

pytestmark = pytest.mark.usefixtures("fake")


def prompts_in(name):
    records = map(json.loads, Path(name).read_text().splitlines())
    requests = (record["request"] for record in records if "request" in record)
    return sorted(request.get("prompt") or request["untouched"] for request in requests)


def test_two_threads_keep_to_their_own_files_and_leave_recording_off(client):
    both = threading.Barrier(2, timeout=30)

    def work(name):
        with client.recording(name):
            both.wait()
            client.ask("fake", f"say('{name}')")
            both.wait()

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(work, "ab"))
        pool.submit(client.ask, "fake", "say('later')").result()
    client.ask("fake", "say('later')")
    assert [prompts_in(name) for name in "ab"] == [["say('a')"], ["say('b')"]]


def test_a_thread_with_no_block_of_its_own_uses_the_main_threads(client):
    def apart():
        with client.recording("own"):
            client.batch(["say('own')"], "fake", check="true")

    with ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()  # Its thread is older than the block.
        with client.recording("main"):
            pool.submit(apart).result()
            pool.submit(client.ask, "fake", "say('pooled')").result()
    assert prompts_in("main") == ["say('pooled')"]
    assert prompts_in("own") == ["say('own')", "true"]
