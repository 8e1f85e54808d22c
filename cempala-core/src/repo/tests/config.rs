//! Config files, beside what the real git makes of them.

use super::Project;
use crate::repo::{config, user_config_for_worker};

fn as_git_lists_them(settings: &[config::Setting]) -> String {
    let line = |it: &config::Setting| {
        let subsection = it.subsection.as_ref().map(|name| format!("{name}.")).unwrap_or_default();
        format!("{}.{subsection}{}\n{}\0", it.section, it.name, it.value)
    };
    settings.iter().map(line).collect()
}

#[test]
fn a_file_reads_and_writes_as_git_reads_it() {
    let project = Project::empty(&[]);
    let listed = |text: &str| {
        project.write("file", text);
        project.git(&["config", "--file", "file", "--list", "-z"])
    };
    for text in [
        "[Core] FsMonitor = a b # c\r\n[core]pager=\"x ; y\" z ;w",
        "[user]\nname = a\\\n[core]\nfsmonitor = b\n",
        "[user]\nname = a # \\\n[core]\nfsmonitor = b\n",
        "[Remote \"A.\\\"b\\c\"]\n\turl = \"\\t\\n\\\\\\\"\"\n[branch.Main]\nremote=\n",
        "[a]\r[core]\rpager = é  x\n; [b]\n[c.d \"e\"]f-g=1",
    ] {
        let settings = config::parse(text).unwrap();
        assert_eq!(as_git_lists_them(&settings), listed(text), "{text:?}");
        assert_eq!(listed(&config::to_text(&settings)), listed(text), "{text:?}");
    }
    for damaged in ["[core", "[a]\nb = \"c", "[a]\nb = \\q", "[a]\n1 = 2", "[a]\nb=c\0"] {
        assert_eq!(config::parse(damaged), None, "{damaged:?}");
    }
}

#[test]
fn a_worker_gets_the_users_identity_and_habits_but_no_secret() {
    let project = Project::with(&["file"]);
    project.git(&["remote", "add", "origin", "https://example.invalid/team/app"]);
    project.write("../work.inc", "[user]\nemail = work@example.invalid\nsigningKey = SECRET\n");
    project.write("../other.inc", "[user]\nemail = other@example.invalid\n");
    project.write("../team.inc", "[pull]\nrebase = true\n");
    project.write("../.config/git/ignore", "*.swp\n");
    project.write(
        "../.gitconfig",
        r#"[user]
        name = Test
        email = home@example.invalid
        [includeIf "gitdir:~/my project/"]
        path = work.inc
        [includeIf "gitdir:~/elsewhere/"]
        path = other.inc
        [includeIf "hasconfig:remote.*.url:https://example.invalid/team/**"]
        path = team.inc
        [alias]
        st = status --short
        [commit]
        gpgSign = true
        [credential "https://example.invalid"]
        helper = !echo password=SECRET
        [http]
        extraHeader = Authorization: Bearer SECRET
        proxy = me:SECRET@proxy.invalid:8080
        [url "https://SECRET@example.invalid/"]
        insteadOf = https://example.invalid/
        [github]
        token = SECRET
        [remote "all"]
        url = https://me:SECRET@example.invalid/x
        "#,
    );
    let (text, named) = user_config_for_worker(&project.root, &project.options);
    assert!(!text.contains("SECRET"), "{text}");
    assert_eq!(named, [project.options.home.join(".config").join("git").join("ignore")]);
    project.write("shown", text);
    let get = |key| project.git(&["config", "--file", "shown", key]);
    assert_eq!(
        ["user.name", "user.email", "alias.st", "pull.rebase", "commit.gpgsign", "remote.all.url"].map(get),
        ["Test", "work@example.invalid", "status --short", "true", "false", "https://example.invalid/x"]
    );
}
