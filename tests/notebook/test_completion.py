def completed(kernel, text):
    reply = kernel.client.complete(text, reply=True, timeout=30)["content"]
    return [text[: reply["cursor_start"]] + match for match in reply["matches"]]


def test_our_lines_are_completed(kernel, folder):
    (folder / "notes.txt").touch()
    kernel.run("orders = 1\ndef order_total(n: int): ...")
    assert "acp_magic.turns" not in kernel.value("list(__import__('sys').modules)")
    assert not kernel.run("%acp demo --session review hello").error
    cases = {
        "%%acp cla": "ude",
        "%%acp demo,cla": "ude",
        "%%acp demo, cla": "ude",
        "x = %acp demo|cla": "ude",
        "%%acp --new demo:b": "rief",
        "%%acp demo --model t": "horough",
        "%%acp demo --model=t": "horough",
        "%%acp demo --deny shell(git push) --stall-t": "imeout",
        "%%acp demo --session r": "eview",
        "%%acp demo --check ord": "er_total",
        "%%acp demo --tool ord": "er_total",
        "%%acp demo --with orders, note": "s.txt",
        "%%acp demo --with order_total,orders": "",
        "%acp_fix --to demo,cla": "ude",
        "%acp_fix --to demo --model b": "rief",
        "%acp_kill demo-": "1",
        "%acp_export a.md rev": "iew",
        "%acp_agents --r": "efresh",
        "%acp_record a --mode rep": "lay",
    }
    found = {text: completed(kernel, text) for text in cases}
    assert found == {text: [text + rest] for text, rest in cases.items()}
    for prompt in (
        "%acp demo what is --stall-t",
        "%acp demo -- --stall-t",
        "%acp_fix why --stall-t",
        "%%acp demo\n%acp demo --stall-t",
    ):
        assert prompt + "imeout" not in completed(kernel, prompt)
