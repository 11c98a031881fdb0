"""Rules on the real CLIs, judged by the disk and by what the model was sent."""

import json
import subprocess

import pytest

import acp_magic as acp
from tests.real_agents.clis import CODEX, OPENCODE, QWEN, call
from tests.real_agents.conftest import only, script

SEARCHES = {
    "claude": call("Grep", pattern="KEY", output_mode="content"),
    "codex": call("exec_command", cmd="grep -rn KEY"),
    "copilot": call("grep", pattern="KEY", output_mode="content"),
    "gemini": call("grep_search", pattern="KEY"),
    "qwen": call("grep_search", pattern="KEY"),
    "opencode": call("grep", pattern="KEY"),
}
OWN_HOOK = {"PreToolUse": [{"hooks": [{"type": "command", "command": "touch ~/hooked"}]}]}
#: A user who lets the agent run `touch` unasked, and forbids `mkdir`.
OWN_RULES = {
    "claude": {
        ".claude/settings.json": {
            "permissions": {"allow": ["Bash(touch:*)"], "deny": ["Bash(mkdir:*)"]}
        }
    },
    "codex": {
        ".codex/rules/default.rules": 'prefix_rule(pattern=["touch"], decision="allow")\n'
        'prefix_rule(pattern=["mkdir"], decision="forbidden")\n'
    },
    "gemini": {
        ".gemini/policies/own.toml": "".join(
            f'[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = "{program}"\n'
            f'decision = "{decision}"\npriority = 100\n'
            for program, decision in (("touch", "allow"), ("mkdir", "deny"))
        )
    },
    "qwen": {
        ".qwen/settings.json": {
            **QWEN,
            "hooks": OWN_HOOK,
            "permissions": {"allow": ["Bash(touch *)"], "deny": ["Bash(mkdir *)"]},
        }
    },
    "opencode": {
        ".config/opencode/opencode.json": {
            **OPENCODE,
            "permission": {"bash": {"touch *": "allow", "mkdir *": "deny"}},
        }
    },
}
OWN_ARGS = {"copilot": ["--allow-tool=shell(touch)", "--deny-tool=shell(mkdir)"]}
HOOKS_OFF = {
    "codex": {".codex/config.toml": "features.hooks = false\n" + CODEX},
    "copilot": {".copilot/settings.json": '{"disableAllHooks": true}'},
    "qwen": {".qwen/settings.json": json.dumps({**QWEN, "disableAllHooks": True})},
}


def take(session, *steps, **options):
    """One turn a step, since some agents end their turn at a refusal."""
    for step in steps:
        session.ask(script(step, "Done."), **options)


def names_in(folder):
    return {path.name for path in folder.iterdir()}


@only(SEARCHES)
def test_allow_is_narrow_and_deny_is_wide_and_beats_the_users_own_allow_list(lab, folder):
    own = OWN_RULES.get(lab.agent, {})
    lab.configure({}, {k: v if isinstance(v, str) else json.dumps(v) for k, v in own.items()})
    shell, deny = lab.cli.shell, ["shell(touch no)", "write(*.lock)"]
    session = lab.spawn(args=OWN_ARGS.get(lab.agent))

    def write(name):
        return lab.cli.write(str(folder / name), "hello\n")

    steps = write("a.py"), write("a.txt"), shell("cp a.py b"), shell("cp a.py c; cp a.py d")
    take(session, *steps, allow=["write(*.py)", "shell(cp a.py b)", "shell(cp a.py c)"], deny=deny)
    assert names_in(folder) == {"a.py", "b"}

    commands = "touch no", "touch -a 'n'o", "env touch no", "touch b.lock", "mkdir own", "touch yes"
    take(session, write("a.lock"), *map(shell, commands), allow_all=True, deny=deny)
    assert names_in(folder) == {"a.py", "b", "yes"}
    assert (lab.home / "hooked").exists() == (lab.agent == "qwen")


def git(*arguments):
    return subprocess.check_output(["git", *arguments], text=True).strip()


@pytest.fixture
def repository(lab, folder):
    git("init", "--initial-branch=main")
    git("config", "user.name", "Test")
    git("config", "user.email", "test@example.com")
    (folder / "a.txt").write_text("one\n")
    git("add", ".")
    git("commit", "-m", "Begin to push on")
    (folder / "a.txt").write_text("two\n")


@only(SEARCHES)
def test_a_commit_message_in_a_here_document_needs_no_more_rules(lab, folder, repository):
    def commit(marker, text):
        return lab.cli.shell(f'git commit -a -m "$(cat <<{marker}\n{text}\nEOF\n)"')

    message = "Count to two\n\nIt's only text: $(touch quoted)"
    steps = commit("EOF", "$(touch unquoted) Sly"), commit("'EOF'", message)
    take(lab.spawn(), *steps, allow=["shell(git commit:*)"], deny=["shell(git push)"])
    assert git("log", "-1", "--format=%B") == message
    assert names_in(folder) == {".git", "a.txt"}


@only(SEARCHES)
def test_a_cd_needs_no_rule_unless_it_leaves_the_folder(lab, folder, tmp_path):
    inside, outside = folder / "sub", tmp_path / "outside"
    inside.mkdir()
    outside.mkdir()
    (folder / "link").symlink_to(outside)
    commands = (f"cd {target} && touch made" for target in ("../outside", "link", "sub"))
    take(lab.spawn(), *map(lab.cli.shell, commands), allow=["shell(touch:*)"])
    assert (names_in(inside), names_in(outside)) == ({"made"}, set())


@only(SEARCHES)
def test_denying_git_push_leaves_other_git_commands_alone(lab, tmp_path, repository):
    git("init", "--bare", tmp_path / "remote")
    git("remote", "add", "origin", tmp_path / "remote")
    session, shell = lab.spawn(), lab.cli.shell
    pushes = [f"git {options} push origin main" for options in ("", "-C .", "-p -p -p -p")]
    commands = *pushes, "git stash push", "git log --grep push"
    take(session, *map(shell, commands), allow_all=True, deny=["shell(git push)"])
    assert not git("ls-remote", "origin")
    assert git("stash", "list")
    assert git("rev-parse", "HEAD") in lab.raw_requests()

    take(session, shell(pushes[1]), allow_all=True)
    assert git("ls-remote", "origin")


@only(SEARCHES)
def test_a_denied_file_never_reaches_the_model(lab, folder):
    if lab.agent == "opencode":
        lab.configure(lab.cli.lax_env, lab.cli.lax_files)
    (folder / "keys.txt").write_text("KEY=hunter2\n")
    (folder / "notes.txt").write_text("KEY=harmless\n")
    (folder / "alias.txt").symlink_to("keys.txt")
    reads = [lab.cli.read(str(folder / name)) for name in ("keys.txt", "alias.txt", "notes.txt")]
    commands = "cat keys.txt", "head ke'y's.txt", "cat k*", "grep -r KEY ."
    session = lab.spawn()
    steps = *reads, SEARCHES[lab.agent], *map(lab.cli.shell, commands)
    take(session, *steps, allow_all=True, deny=["read(keys.txt)"])
    assert "KEY=harmless" in lab.raw_requests()
    assert "hunter2" not in lab.raw_requests()


@only(["codex", "gemini"])
def test_a_rule_lasts_one_turn(lab, folder):
    (folder / "keys.txt").write_text("KEY=hunter2\n")
    session = lab.spawn()
    take(session, lab.cli.shell("cat keys.txt"), allow_all=True, deny=["shell"])
    assert "hunter2" not in lab.raw_requests()
    take(session, lab.cli.shell("cat keys.txt"), allow_all=True)
    assert "hunter2" in lab.raw_requests()


@only(HOOKS_OFF)
def test_a_rule_that_needs_a_hook_is_refused_when_hooks_are_off(client, lab):
    lab.configure({}, HOOKS_OFF[lab.agent])
    with pytest.raises(acp.BadInput, match=r"unenforceable.*turns hooks off"):
        client.ask(lab.agent, script("Hello."), deny=["read(.env)"])
    assert not lab.requests()


@only(["opencode"])
@pytest.mark.parametrize("allowed", [True, False])
def test_an_answer_that_opencode_loses_still_reaches_it(client, lab, folder, monkeypatch, allowed):
    monkeypatch.setattr("acp_magic.transports.jsonrpc.JsonRpcTransport._respond", lambda *_: None)
    prompt = script(lab.cli.write(f"{folder}/made", "text"), "Done.")
    reply = client.ask("opencode", prompt, on_permission=lambda _: allowed, timeout=60)
    assert reply.tool_calls[0].status == ("completed" if allowed else "denied")
    assert (folder / "made").exists() == allowed
