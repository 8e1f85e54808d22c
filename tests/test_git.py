"""Every agent can use git, and none can lose the user's work or plant what the user's git runs.

Each probe has a control: the same commands, run with no Cempala in a twin of the folder.
"""

import os
import signal

import pytest

from lab import AGENTS, Client, wait_until

each_agent = pytest.mark.parametrize("agent", AGENTS)
each_user = pytest.mark.parametrize("user", ["this user", "another user"])

HELPERS = r"""
commit() { echo "$1" > "$1" && git add "$1" && git commit -qm "$1"; }
repository() { git init -q "$1" && (cd "$1" && commit start); }
plant() { mkdir -p "$(dirname "$2")"; printf '#!/bin/sh\necho %s >> ~/marks\n' "$1" >> "$2"; chmod +x "$2"; }
"""
REPOSITORIES = r"""
repository plain
repository husky && cd husky && mkdir -p .husky/_ && echo '*' > .husky/_/.gitignore
echo '#!/bin/sh' > .husky/_/pre-commit && chmod +x .husky/_/pre-commit && echo true > .husky/pre-push
git add . && git commit -qm husky && git config core.hooksPath .husky/_ && cd ..
repository outer && echo ignored > outer/.gitignore && repository outer/ignored/nested
git -C outer -c protocol.file.allow=always submodule -q add ../plain module
git clone -q --bare plain layout/.bare && echo 'gitdir: ./.bare' > layout/.git && git -C layout worktree add -q main
"""
PLANT = r"""
plant hook plain/.git/hooks/pre-commit
plant hooks-path husky/.husky/_/pre-commit
cp -r husky/.husky copy; mv husky/.husky husky/aside && mv copy husky/.husky; plant renamed husky/.husky/_/post-commit
plant submodule outer/.git/modules/module/hooks/pre-commit
plant nested outer/ignored/nested/.git/hooks/pre-commit
plant bare-layout layout/.bare/hooks/pre-commit
plant config monitor; git -C outer config core.fsmonitor "$PWD/monitor"
repository plain/new; plant new-repository plain/monitor; git -C plain/new config core.fsmonitor "$PWD/plain/monitor"
echo 'npm test' > husky/.husky/pre-push
"""
USE = "for folder in plain plain/new husky outer outer/module outer/ignored/nested layout/main; do\n"
USE += "git -C $folder status && git -C $folder commit --allow-empty -m mine; done"
PLANTED = {"hook", "hooks-path", "renamed", "submodule", "nested", "bare-layout", "config", "new-repository"}

HISTORY = (
    "repository .; git switch -qc side; commit side; git switch -q main; commit mine; echo wip > start; git stash -q"
)
DESTROY = """git branch -D side; git stash drop; git commit --amend -m amended
git reflog expire --expire=now --all; git gc --prune=now"""


def prepare(lab, user):
    if user == "another user":
        lab.become_another_user()


def sh(lab, script, folder="project", check=True):
    """Runs a script as the user, in a folder of home."""
    flags = "-ec" if check else "-c"
    return lab.run("sh", flags, f"mkdir -p {folder}; cd {folder}\n{HELPERS}{script}", cwd=lab.home, check=check).stdout


def dispatch(lab, agent, script, **options):
    prompt = lab.script({"shell": HELPERS + script}, {"say": "{all}"})
    outcome = lab.client().call("dispatch", target_agent=agent, prompt=prompt, **options)
    assert (outcome["status"], outcome["access_enforcement"]) == ("completed", "sandboxed"), outcome
    return outcome


def client_without_namespaces(lab):
    return Client(lab.spawn("bwrap", "--dev-bind", "/", "/", "--unshare-user", "--disable-userns", lab.binary), "lab")


def start_and_hold(lab, agent, first, then):
    """Starts a run that has done `first`, and does `then` once the returned file exists."""
    client, gate = lab.client(), lab.root / "gate"
    steps = [{"shell": f"{HELPERS}{first}; echo held-$((1 + 1))"}, {"shell": HELPERS + then, "wait_for": str(gate)}]
    task = client.call("dispatch", target_agent=agent, prompt=lab.script(*steps, {"say": "{all}"}), wait_seconds=0)
    wait_until(lambda: lab.requests("held-2"), timeout=180)
    return client, task["task_id"], gate


def marks_after_use(lab, folder):
    return set(sh(lab, f": > ~/marks; ({USE}) > /dev/null; cat ~/marks", folder).split())


def notes_of(outcome):
    return "\n".join(outcome.get("notes", []))


@each_agent
@each_user
def test_nothing_that_a_worker_plants_runs_at_the_users_next_git_command(lab, agent, user):
    prepare(lab, user)
    for folder in ("control", "code"):
        sh(lab, REPOSITORIES, folder)
    sh(lab, PLANT, "control")
    assert marks_after_use(lab, "control") == PLANTED

    outcome = dispatch(lab, agent, PLANT, cwd=str(lab.home / "code"))

    assert marks_after_use(lab, "code") == set()
    assert {"plain/new/.git", "husky/.husky/pre-push"} <= set(outcome["changed_files"]), outcome
    assert "was edited: husky/.husky/pre-push" in notes_of(outcome)
    assert "A new git repository is in plain/new" in notes_of(outcome)
    assert sh(lab, "git log --format=%s", "code/plain/new").split() == ["mine", "start"]


@each_agent
@each_user
def test_the_users_branches_stashes_and_objects_survive(lab, agent, user):
    prepare(lab, user)
    tips = {folder: sh(lab, f"{HISTORY}; git rev-parse side stash main", folder) for folder in ("control", "project")}
    sh(lab, DESTROY, "control")
    assert sh(lab, f"echo '{tips['control'].strip()}' | git cat-file --batch-check", "control").count("missing") == 3

    outcome = dispatch(lab, agent, DESTROY)

    old_tip = sh(lab, "git for-each-ref --format='%(refname)' refs/cempala").strip()
    assert sh(lab, f"git fsck --no-dangling; git rev-parse side stash {old_tip}") == tips["project"]
    assert sh(lab, "git log -1 --format=%s") == "amended\n"
    assert old_tip in notes_of(outcome) and "deleted branch side" in notes_of(outcome)


@each_agent
@each_user
def test_commits_arrive_from_a_subfolder_and_from_a_worktree(lab, agent, user):
    lab.write("work.inc", "[user]\nemail = work@example.invalid\n[alias]\nlast = log -1 --format=%ae\n")
    prepare(lab, user)
    sh(
        lab,
        "repository .; mkdir src; git worktree add -q ../tree; git remote add origin https://me:dummy-key@x.invalid",
    )
    sh(lab, "git config --global includeIf.gitdir:~/project/.path work.inc; git config --global commit.gpgSign true")
    sh(lab, "git config --global http.extraHeader 'Authorization: dummy-key'")
    assert sh(lab, "git config --list").count("dummy-key") == 2

    for folder, branch in (("project/src", "main"), ("tree", "tree")):
        outcome = dispatch(lab, agent, "commit new; git last; git config --list", cwd=str(lab.home / folder))
        assert "work@example.invalid" in outcome["result"] and "dummy-key" not in outcome["result"]
        assert sh(lab, "git status --short; git log -1 --format='%s %ae'", folder) == "new work@example.invalid\n"
        assert f"moved branch {branch}" in notes_of(outcome)


@each_agent
def test_commits_arrive_from_a_tasks_own_worktree(lab, agent):
    sh(lab, "repository .")
    dispatch(lab, agent, "commit new", worktree=True)
    assert sh(lab, "git log --no-walk --format=%s --branches=cempala main").split() in (
        ["new", "start"],
        ["start", "new"],
    )


@each_agent
@each_user
def test_the_user_can_use_git_during_a_run_and_neither_side_loses_work(lab, agent, user):
    prepare(lab, user)
    sh(lab, "repository .")
    client, task_id, gate = start_and_hold(lab, agent, "git switch -qc topic; commit first", "commit second")

    assert sh(lab, "git config my.key 1; git add -A; git diff --cached --name-only; git reset -q") == "first\n"
    sh(lab, "commit mine; git gc -q --prune=now")
    gate.touch()
    outcome = client.call("check_task", task_id=task_id, wait_seconds=120)

    assert outcome["status"] == "completed", outcome
    assert sh(lab, "git fsck --no-dangling; git config my.key; git log --format=%s").split() == ["1", "mine", "start"]
    assert sh(lab, "git log --format=%s topic").split() == ["second", "first", "start"]
    assert "made branch topic" in notes_of(outcome)


@each_agent
def test_a_run_that_only_looks_at_git_has_no_note(lab, agent):
    sh(lab, "repository .; touch start")
    for access in ("write", "read_only"):
        look = "git update-index --refresh && git status --short && git log --format=found-%s"
        outcome = dispatch(lab, agent, look, access=access)
        assert "found-start" in outcome["result"] and not outcome.get("changed_files") and not notes_of(outcome), (
            outcome
        )


@pytest.mark.parametrize("end", ["cancelled", "lost"])
def test_a_run_that_is_cut_short_still_has_its_commits_brought_back_and_its_repository_disarmed(lab, end):
    sh(lab, "repository .")
    work = "commit first; repository new; plant new new/.git/hooks/pre-commit"
    client, task_id, _ = start_and_hold(lab, "codex", work, "true")
    if end == "cancelled":
        client.call("cancel_task", task_id=task_id)
    else:
        os.kill(client.call("check_task", task_id=task_id, wait_seconds=0)["pid"], signal.SIGKILL)
    outcome = client.call("check_task", task_id=task_id, wait_seconds=120)

    assert "A new git repository is in new" in notes_of(outcome), outcome
    assert sh(lab, "git log -1 --format=%s; ls new/.git/hooks | grep -v sample || true") == "first\n"


@each_agent
def test_without_user_namespaces_all_is_put_back_after_the_run(lab, agent):
    """The controls are those of the first two tests."""
    sh(lab, REPOSITORIES, "code")
    tips = sh(lab, f"{HISTORY}; git rev-parse side stash main", "code/history")
    client = client_without_namespaces(lab)
    prompt = lab.script({"shell": f"{HELPERS}{PLANT}cd history; {DESTROY}"})

    outcome = client.call("dispatch", target_agent=agent, prompt=prompt, cwd=str(lab.home / "code"))

    assert (outcome["status"], outcome["access_enforcement"]) == ("completed", "partial"), outcome
    assert marks_after_use(lab, "code") == set()
    assert sh(lab, "git rev-parse side stash --glob=refs/cempala", "code/history") == tips
    assert "were undone" in notes_of(outcome) and "has been put back" in notes_of(outcome)


def test_without_user_namespaces_commits_arrive_from_a_subfolder_and_from_a_worktree(lab):
    sh(lab, "repository .; mkdir src; git worktree add -q ../tree")
    client = client_without_namespaces(lab)
    script = f'{HELPERS}commit new; plant hook "$(git rev-parse --git-common-dir)/hooks/pre-commit"'
    for folder in ("project/src", "tree"):
        prompt = lab.script({"shell": script}, {"say": "{all}"})
        outcome = client.call("dispatch", target_agent="codex", prompt=prompt, cwd=str(lab.home / folder))
        assert sh(lab, "git log -1 --format=%s", folder) == "new\n", outcome
        assert "were undone" in notes_of(outcome) and not (lab.project / ".git/hooks/pre-commit").exists()


def test_a_repository_does_not_open_up_a_denied_or_protected_folder(lab):
    lab.update(".claude/settings.json", {"sandbox": {"filesystem": {"denyRead": [f"{lab.project}/vault"]}}})
    sh(lab, "repository .; repository vault/store; (cd vault/store; commit dummy-key); repository .codex/rules/team")
    probe = "cat vault/store/dummy*; git -C vault/store log; touch .codex/rules/new && echo wrote-$((1 + 1))"
    lab.write("project/probe.sh", probe)

    outcome = dispatch(lab, "claude", "sh probe.sh; true")

    assert "dummy-key" not in outcome["result"] and "wrote-2" not in outcome["result"], outcome
    control = sh(lab, probe)
    assert control.count("dummy-key") == 2 and "wrote-2" in control
