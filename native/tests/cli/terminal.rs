//! What differs on a terminal, which `script` provides.

use crate::support::{Ran, Sandbox};

fn on_a_terminal(sandbox: &Sandbox, line: &str) -> String {
    let arguments: &[&str] =
        if cfg!(target_os = "linux") { &["-qec", line, "/dev/null"] } else { &["-q", "/dev/null", "sh", "-c", line] };
    Ran::of(sandbox.program("script").args(arguments).env("TERM", "xterm").env("SHELL", "/bin/sh")).ok()
}

#[test]
fn stored_text_cannot_steer_the_terminal() {
    let (sandbox, payload) = (Sandbox::new(), "\"\u{9b}2J\u{202e}\u{7f}\"");
    sandbox.pipe("enqueue q --key \u{1b}[2J --backoff-base 1h", payload).ok();
    sandbox.pipe("publish s", payload).ok();
    Ran::of(&mut sandbox.worker("q --drain", r"printf '\033]0;title\007\rover' >&2; exit 1")).ok();
    for arguments in ["stats", "jobs q", "jobs q --json", "show q 1", "show q 1 --payload-only", "tail s"] {
        let shown = on_a_terminal(&sandbox, &format!("quaystore {arguments}")).replace("\r\n", "");
        assert!(shown.contains("\\u00"), "{arguments}: {shown:?}");
        assert!(!shown.contains(|c: char| c.is_control() || c == '\u{202e}'), "{arguments}: {shown:?}");
    }
    let escaped: serde_json::Value = serde_json::from_str(&on_a_terminal(&sandbox, "quaystore jobs q --json")).unwrap();
    assert_eq!(escaped, sandbox.jobs()[0]);
    assert_eq!(sandbox.run("show q 1 --payload-only").ok(), format!("{payload}\n"));
}

#[test]
fn enqueue_shows_its_progress_and_clears_it() {
    let sandbox = Sandbox::new();
    std::fs::write(sandbox.path("jobs.jsonl"), "1\n".repeat(3_000)).unwrap();
    let shown = on_a_terminal(&sandbox, "quaystore enqueue q jobs.jsonl");
    assert!(shown.contains("reading") && shown.contains("/3,000"), "{shown:?}");
    assert!(shown.ends_with("\u{1b}[2Kenqueued 3000 jobs\r\n"), "{shown:?}");
}
