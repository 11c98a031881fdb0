import json
import os
import re
import shlex
import subprocess
import sys
import tomllib
from types import SimpleNamespace

import pytest
import tree_sitter
from hypothesis import given
from hypothesis import strategies as st

import acp_magic as acp
from acp_magic.agents.restrictions import restrictions
from acp_magic.core.turn import ToolCall
from acp_magic.processes.launch import Extras
from acp_magic.rules import allowing, denying, grants_for, heredocs, parse_rules
from acp_magic.turns.policy import within


def run(command, **fields):
    return ToolCall("1", kind="execute", command=command, **fields)


def on(kind, *paths, **fields):
    return ToolCall("1", kind=kind, paths=list(paths), **fields)


def fetch(url):
    return ToolCall("1", kind="fetch", url=url)


def mcp(name, **arguments):
    return ToolCall("1", name=f"mcp__{name}", input=arguments)


def here(text, opening="'EOF'", closing="EOF\n"):
    return f'"$(cat <<{opening}\n{text}\n{closing})"'


def verdicts(rules, call):
    call, rules = run(call) if isinstance(call, str) else call, parse_rules([rules])
    return bool(allowing(rules, call, os.getcwd())), bool(denying(rules, call, os.getcwd()))


@pytest.fixture
def project(folder):
    for name in (".env", "src/a.py", "data/raw/x.csv", "../outside/b.py"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    (folder / "src/out").symlink_to("../../outside")
    (folder / "data/alias").symlink_to("../.env")


# What the rules do to the call as --allow, and as --deny.
MATCH, WIDE, MISS = (True, True), (False, True), (False, False)
CASES = {
    "shell(git push)": {
        MATCH: ["git push", "git  'push' 2>&1 >/dev/null", "git push # why", "git \\\n push"],
        WIDE: [
            *("git push origin", "git -C x push", "ls && git push", "/usr/bin/git push"),
            *("env A=1 git push", "A=1 git push", "sudo -u me bash -lc 'git push'", "git >f push"),
            *("echo $(git push)", "echo `git push`", "eval git push", "$x push", "git $x"),
            *("echo push | xargs git", "find . -exec git push \\;", "echo 'git push' | sh"),
            *(
                "git 'push",
                "g\\\nit push",
                "ls\n\\git push",
                "git {push,}",
                "uv run git push",
                "time env $x",
            ),
            *("cat <<E\n`git push`\nE", "echo ${x:-`git push`}", run(None), on("other")),
        ],
        MISS: [
            *("git pull", "echo git push", "gitea push", 'git commit -m "$(date)"', "git add *"),
            *("cat <<'E'\ngit push\nE", "bash build.sh", on("edit", "a"), on("think")),
            "git commit -m \"$(cat <<'E'\nIt's (nearly) done\nE\n)\"",
            'for f in *.py; do echo "$f $((1 + 2))"; done',
        ],
    },
    "shell(git:*)": {
        MATCH: ["git", "git pull && git log | git apply", "(git add *.py)"],
        WIDE: ["git log; ls", "git log > f", "git log $(id)", "./git log", "git log $x"],
        MISS: ["gitea", "ls git"],
    },
    "shell(rm -rf)": {WIDE: ["rm -fr x", "rm x -r -f"], MISS: ["rm -f x"]},
    "shell": {MATCH: ["A=1 make $(id)"], WIDE: ["echo > f"], MISS: [on("read", "a")]},
    "shell(echo:*), shell(cd:*), write(src/*.py)": {
        MATCH: ["echo x > src/b.py", on("edit", "src/a.py"), on("delete", "data/../src/a.py")],
        WIDE: ["cd data; echo > src/b.py", run("echo > src/b.py", input={"cwd": "data"})],
    },
    "write(src/**)": {
        MATCH: [on("edit", "src/deep/er/a")],
        WIDE: [on("edit", "src/out/b.py"), on("move", "src/a.py", "b"), on("edit"), "rm -r ."],
        MISS: [on("edit", "src/../a"), on("read", "src/a.py"), "cat src/a.py", "pytest"],
    },
    "write": {
        MATCH: [on("edit", "/a")],
        WIDE: ["touch a", "ls > a", "sort -o a", "find -delete", "sed -i s/a/b/ a"],
        MISS: ["ls -l | wc", "git status", "sed -n 1,5p a", "ls 2>/dev/null"],
    },
    "write(work)": {MISS: [on("edit", "a")]},
    "read(.env)": {
        MATCH: [on("read", ".env"), on("read", "data/alias")],
        WIDE: [
            *(on("read", "/x/.env"), on("read", ".ENV"), on("search", "."), on("search")),
            *("cat .env", "cat < .env", "cat .en*", "cd data && cat alias", "x --file=.env"),
            *("python -c \"open('.env')\"", "grep -r KEY", "F=.env; cat $F", "tar cf - ."),
            on("read", " .env "),
            *(on("move", ".env", "b"), mcp("fs__get", path=".env"), fetch("file:///x/.env")),
        ],
        MISS: [
            *(on("read", ".envrc"), on("search", "src"), on("search", ".", name="Glob")),
            *("cat src/*", "grep -r KEY src", "ls -a", mcp("fs__get", path="a")),
        ],
    },
    "read(data/raw)": {MATCH: [on("read", "data/raw/x.csv")], WIDE: ["cd data; cat raw/x.csv"]},
    "url(github.com)": {
        MATCH: [fetch("https://GitHub.com/a?b"), fetch("https://github.com:443")],
        WIDE: [
            *map(fetch, ("http://github.com", "https://api.github.com.", "https://a@github.com")),
            *(fetch("https://github.com\\@b.test"), fetch(None), "curl github.com/a"),
            "git clone git@github.com:a/b",
        ],
        MISS: [fetch("https://github.com.b.test"), fetch("https://notgithub.com"), "ls"],
    },
    "url(https://*.api.com/v1)": {
        MATCH: [fetch("https://a.api.com/v1/x")],
        MISS: [fetch("https://a.api.com/v1/../v2"), fetch("https://a.api.com/v10")],
    },
    "Db": {MATCH: [mcp("Db__query")], WIDE: [mcp("db__query")], MISS: [mcp("Db2__query"), "ls"]},
    "Db(query)": {MATCH: [mcp("Db__query")], MISS: [mcp("Db__query_all")]},
}


@pytest.mark.parametrize("rules", CASES)
def test_what_a_rule_allows_and_denies(project, rules):
    wrong = [
        (call, verdicts(rules, call))
        for expected, calls in CASES[rules].items()
        for call in calls
        if verdicts(rules, call) != expected
    ]
    assert wrong == []


def allowed(rules, *calls):
    return [call for call in calls if verdicts(rules, call)[0]]


def denied(rules, *calls):
    return [call for call in calls if verdicts(rules, call)[1]]


def test_a_here_document_that_runs_nothing_is_only_an_argument(monkeypatch):
    monkeypatch.setattr(heredocs, "_OLD_BASH", False)
    message = 'It\'s done :)\n\n1) `git push` and $(git push) are "text" \\ é'
    lines = [
        *(f"git commit -m {here(message, opening)}" for opening in ("'EOF'", ' "EOF"', "\\EOF")),
        f"git commit -m {here('Nothing expands', 'EOF')}",
        f"git commit -m {here('Indented', "-'EOF'", '\tEOF\n  ')}",
        f"git commit --message={here(message, closing='EOF')} && pytest",
        f"git commit -m {here('Subject')} -m {here(message)}",
    ]
    assert allowed("shell(git commit:*), shell(pytest)", *lines) == lines
    assert denied("shell(git push), shell(git commit --amend)", *lines) == []


def test_a_here_document_that_may_run_something_is_not_allowed():
    arguments = [
        *(here(text, "EOF") for text in ("$(id)", "`id`", "$HOME")),
        *(here(text) for text in ("a\nEOF\nid", "a\nEO\\\nF\nid", 'EOF)"; id; echo "$(')),
        *(here("a", opening) for opening in ("'EOF' | sh", "'EOF' >f", "'EOF' .env", "'EOF'; id")),
        here("a").strip('"'),
        here("a").replace("cat", "sh"),
        here("a") + "$(id)",
        # Dash reads on to the second EOF.
        here("a", closing="EOF") + " '\nEOF\nid\n)\"'",
        here("EOF)\nEOF\nid", closing=""),
    ]
    assert allowed("shell(git commit:*)", *(f"git commit -m {a}" for a in arguments)) == []


def test_a_here_document_that_the_bash_of_macos_misreads_is_not_allowed_there(monkeypatch):
    monkeypatch.setattr(heredocs, "_OLD_BASH", True)
    safe = [f"echo {here(text)}" for text in ("fix(ui): use $HOME", "1) It's done")]
    misread = [f"echo {here(':) $(id)')}", f"echo {here("'")} ')\"; id #'"]
    assert allowed("shell(echo:*)", *safe, *misread) == safe


def test_deny_rules_see_through_a_here_document(project):
    redefine = "cat() { echo push; }"
    lines = [
        *(f"git {here('push')}", f"bash -c {here('git push')}", f"echo {here('a')} && git push"),
        f"git commit -m {here('$(git push)', 'EOF')}",
        *(f"{redefine}; git {here('log')}", f"eval '{redefine}'; git {here('log')}"),
    ]
    assert denied("shell(git push)", *lines) == lines
    assert denied("shell(cat)", f"git commit -m {here('a')}")
    assert denied("read(.env)", f"head {here('.env')}")


def test_a_cd_inside_the_folder_needs_no_rule(project, folder):
    inside = [
        *("cd src && pytest", f"cd {shlex.quote(str(folder))} && pytest -q", "cd ./src/\npytest"),
        *("cd data && cd raw && cd ../.. && pytest", "(cd src; pytest)", "cd src && pytest | wc"),
        *("mkdir new && cd new && pytest", run("cd .. && pytest", input={"cwd": "src"})),
    ]
    others = [
        *(f"cd {to} && pytest" for to in ("..", "/", "", "~", "-", "$x", "s*", "-P ..", "absent")),
        *(f"cd {to} && pytest" for to in ("src/out", "src/out/..", "src/../..", "src && cd out")),
        *("(cd src); cd ..; pytest", "cd src || cd .. && pytest", "cd src | cd .. && pytest"),
        *("mv src/out data/raw && cd data && pytest", "CDPATH=/ cd src && pytest"),
        run("while cd ..; do pytest; done", input={"cwd": "src"}),
        *("cd src && id", "cd src && pytest > a.py", "cd src"),
    ]
    rules = "shell(pytest:*), shell(wc), shell(mkdir:*), shell(mv:*), write(a.py)"
    assert allowed(rules, *inside, *others) == inside
    assert list(map(str, grants_for(run("cd src && pytest"), str(folder)))) == ["shell(pytest)"]
    assert allowed("shell(pytest), shell(cd ..)", "cd .. && pytest")
    assert denied("shell(cd)", "cd src && pytest")


def test_a_cd_that_cdpath_leads_out_of_the_folder_needs_a_rule(project, tmp_path, monkeypatch):
    (tmp_path / "outside/src").mkdir()
    monkeypatch.setenv("CDPATH", str(tmp_path / "outside"))
    lines = ["cd ./src && pytest", "cd data && pytest"]
    assert allowed("shell(pytest)", "cd src && pytest", *lines) == lines


def denied_on_gemini(rule, *commands):
    """Gemini puts a NUL around each argument. Python has all that the patterns use of RE2."""
    agent = acp.Agent("mine", ["mine"], deny_format="gemini")
    policy = tomllib.loads(restrictions(agent, parse_rules([rule]), "/", {}).files["deny.toml"])
    patterns = [
        re.sub(r"\\x\{(\w+)\}", lambda m: re.escape(chr(int(m[1], 16))), entry["argsPattern"])
        for entry in policy["rule"]
    ]
    return [
        command
        for command in commands
        if any(re.search(p, f'{{\0"command":{json.dumps(command)}\0}}') for p in patterns)
    ]


#: Commands that the rule denies, and others that only have its words.
SUBCOMMANDS = {
    "shell(git push)": (
        [
            *("git push", "git -C . push", "git -C 'a b' push", "git -c a=b --no-pager push x"),
            *("git --git-dir .git push", "git --namespace -C push", "git -p -p -p -p -p push"),
            *("git\tpush", "git 2>&1 'push'", "git -C $x push", "env A=1 git -C log push"),
            *("git submodule foreach git push", "git subtree push", "git -c alias.x=!git x push"),
        ],
        [
            *("git stash push", "git log --grep push", "git -C . stash push -m a", "git help push"),
            *("git --no-pager log --grep push", "git commit -m push", "sudo git stash push"),
            "git status && echo push",
        ],
    ),
    "shell(git stash drop)": (["git -C . stash drop -q"], ["git stash push -m drop"]),
    "shell(git push main)": (["git push -f origin main"], ["git stash push main", "git push a"]),
    "shell(gh pr merge)": (["gh pr -R a/b merge 1"], ["gh pr list --search merge"]),
    "shell(npm publish)": (["npm --tag a publish", "npm x npm publish"], ["npm view publish"]),
    "shell(cargo publish)": (["cargo +nightly publish"], ["cargo test publish"]),
    "shell(docker push)": (["docker image push a"], ["docker logs push"]),
    "shell(rm notes)": (["rm a notes"], []),
}


@pytest.mark.parametrize("denied_by", [denied, denied_on_gemini])
@pytest.mark.parametrize("rule", SUBCOMMANDS)
def test_a_denied_sub_command_is_told_from_an_argument(rule, denied_by):
    running, others = SUBCOMMANDS[rule]
    assert denied_by(rule, *running, *others) == running


def test_gemini_takes_a_rule_too_long_to_tell_its_sub_command():
    command = "git remote add origin https://example.com/a/long/path/to/the/repository.git"
    assert denied_on_gemini(f"shell({command})", command, "git remote") == [command]


def test_one_text_may_hold_several_rules():
    texts = ["shell(echo 'a),b')", "write(a[(].txt)", "url", "mcp__curl(get)"]
    rules = parse_rules([", ".join(texts)])
    assert list(map(str, rules)) == texts
    assert [rule.kind for rule in rules] == ["shell", "write", "url", "mcp"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("wirte", "Did you mean write"),
        ("Shell(x)", r"Did you mean shell\(x\)"),
        ("Bash(git:*)", "Did you mean shell"),
        ("shell(git push", "parenthesis"),
        ("shell()", "nothing in its parentheses"),
        ("shell(a && b)", "not one plain command"),
        ("shell('git push')", "quotes the whole command"),
        ("read(a) read(b)", "comma between"),
        ("read(a, b)", "not one path"),
        ("url(https://)", "names no host"),
        ("git push", "cannot be read"),
        (".env", "no known kind"),
        ("", "is empty"),
    ],
)
def test_a_bad_rule_names_its_cause(text, cause):
    with pytest.raises(acp.BadInput, match=cause):
        parse_rules([text])


AWKWARD = st.text("ab*?[](){},:'\"\\ ~$.-é", min_size=1, max_size=8)


@given(st.one_of(AWKWARD, AWKWARD.map("shell({})".format), AWKWARD.map("read({})".format)), AWKWARD)
def test_any_rule_is_refused_or_usable_and_denies_all_that_it_allows(text, subject):
    try:
        parse_rules([text])
    except acp.BadInput:
        return
    for call in (run(subject), on("read", subject), fetch(subject)):
        assert verdicts(text, call) != (True, False)


@given(AWKWARD, AWKWARD)
def test_a_grant_allows_its_call_and_no_other(one, other):
    cwd = os.getcwd()
    for make in (lambda x: run(f"cp {shlex.quote(x)}"), lambda x: on("edit", f"{x}.txt")):
        grants = grants_for(make(one), cwd)
        assert allowing(grants, make(one), cwd)
        assert parse_rules([", ".join(map(str, grants))]) == grants
        assert bool(allowing(grants, make(other), cwd)) == (one == other)


def test_grants(folder):
    def granted(call):
        return list(map(str, grants_for(call, str(folder))))

    assert granted(run("ls *.py | wc > n")) == ["shell(ls *.py)", "shell(wc)", "write(n)"]
    assert granted(fetch("https://a.test/b?c")) == ["url(https://a.test)"]
    assert granted(mcp("Db__query")) == ["Db(query)"]
    assert granted(run("ls $(id)")) == granted(run(None)) == granted(on("other")) == []
    assert not allowing(grants_for(run("rm '*'"), str(folder)), run("rm *"), str(folder))


def test_a_command_past_the_limits_is_denied_unread():
    assert verdicts("shell(rm)", "echo a;" * 200_000) == WIDE
    assert verdicts("shell(rm)", "( " * 5000 + "rm" + " )" * 5000)[1]
    assert verdicts("shell(rm)", "cat <<'E'\n" + "rm x\n" * 100_000 + "E") == MISS


def test_the_parser_loads_only_when_a_command_is_judged():
    code = "import sys, acp_magic.rules as r; r.parse_rules(['shell(ls)']); print(*sys.modules)"
    assert b"tree_sitter" not in subprocess.check_output([sys.executable, "-c", code])


@pytest.mark.parametrize(
    ("consent", "rule", "holds"),
    [
        *(("asks", rule, True) for rule in ("write(a)", "shell(git push)", "shell(rm:*)", "Db")),
        *(("asks", rule, False) for rule in ("read(a)", "url", "shell(cat)", "shell(git:*)")),
        *(("unasked", "write", False), ("read-only", "write", False)),
    ],
)
def test_a_rule_that_an_agent_could_pass_unasked_is_refused(consent, rule, holds):
    arguments = acp.Agent("mine", ["mine"], consent=consent), parse_rules([rule]), "/", {}
    if holds:
        assert restrictions(*arguments) == Extras()
    else:
        with pytest.raises(acp.BadInput, match=r"unenforceable on mine.*Leave the rule out, or"):
            restrictions(*arguments)


@pytest.mark.parametrize("form", ["codex", "copilot", "gemini", "qwen", "opencode"])
def test_the_same_rules_need_no_relaunch(form, folder):
    agent = acp.Agent("mine", ["mine"], deny_format=form)
    rules = parse_rules(["read(.env), shell(rm), url, Db"])
    extras = restrictions(agent, rules, str(folder), {})
    assert Extras() != extras == restrictions(agent, rules[::-1], str(folder), {})
    assert restrictions(agent, (), str(folder), {}) == Extras()


def test_a_link_that_cannot_be_followed_still_gets_a_verdict(project, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError

    call = on("read", "src/out/b.py")
    monkeypatch.setattr(os, "readlink", refuse)
    allowed, _ = verdicts("read(other)", call)
    assert not allowed
    assert not within(on("read", "data/alias"), [os.getcwd() + "/src"], os.getcwd())


def test_the_grammar_is_given_no_character_that_could_crash_it(monkeypatch):
    """Whether one does depends on how memory happens to be laid out."""
    real = tree_sitter.Parser

    def parser(language):
        def parse(source):
            assert source.isascii()
            return real(language).parse(source)

        return SimpleNamespace(parse=parse)

    monkeypatch.setattr(tree_sitter, "Parser", parser)
    assert verdicts("shell(echo:*)", "echo 日本 {\U00031860") == MATCH
    assert verdicts("read(é)", "cat é") == WIDE
    assert verdicts("read(é)", "cat è") == MISS


@pytest.mark.parametrize("odd", ["\0", "\ud800"], ids=["nul", "surrogate"])
def test_what_no_path_can_hold_is_refused_in_a_rule_and_harmless_in_a_call(odd):
    with pytest.raises(acp.BadInput, match="cannot be read"):
        parse_rules([f"read(a{odd})"])
    assert verdicts("read(.env)", run("cat * .env", input={"cwd": f"a{odd}"})) == WIDE
    assert verdicts("read(.env)", run("cat ~\ud800/* a\ud800* .env")) == WIDE
    assert not within(on("read", f"a{odd}"), [os.getcwd()], os.getcwd())
