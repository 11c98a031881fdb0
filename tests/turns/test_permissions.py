def test_with_nobody_to_ask_the_answer_is_no(session):
    reply = session.ask("run('rm -rf data')")
    [call] = reply.tool_calls
    assert (reply.text, call.status, call.decided_by) == ("denied", "denied", "nobody")
    assert all("--allow-all" in form for form in reply._repr_mimebundle_().values())


def test_a_callback_sees_the_command_and_only_true_allows(session):
    def is_ls(call):
        return call.command == "ls" or "truthy"

    reply = session.ask("run('ls', 'a'); run('rm x', 'b')", on_permission=is_ls)
    assert reply.text.split() == ["allowed", "denied"]


def test_a_worker_thread_never_reads_the_keyboard(session, monkeypatch):
    monkeypatch.setattr("builtins.input", lambda _: "y")
    assert session.ask("run('ls')").text == "allowed"
    assert session.submit("run('ls')").result().text == "denied"


def test_for_this_session_covers_the_same_thing_in_the_same_session(client, session, monkeypatch):
    typed, shown = ["s", "", "n"], []
    monkeypatch.setattr("builtins.input", lambda text: shown.append(text) or typed.pop(0))
    assert session.ask("run('git status')").text == "allowed"
    assert "s = shell(git status) for this session" in shown[0]
    assert session.ask("run('git status')").text == "allowed"
    assert session.ask("run('git status; rm x')").text == "denied"
    assert client.ask("fake", "run('git status')").text == "denied"
    assert not typed


def test_a_command_cannot_hide_part_of_itself(session, monkeypatch):
    shown = []
    monkeypatch.setattr("builtins.input", lambda text: shown.append(text) or "n")
    session.ask(r"run('echo \x1b]0;; rm -rf data\x07\rls')")
    assert r"echo \x1b]0;; rm -rf data\x07\rls" in shown[0]
