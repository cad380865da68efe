//! Mistakes, exit codes, closed pipes and passwords.

use quaystore::rusqlite::Connection;

use crate::support::{Ran, Sandbox};

#[test]
fn only_commands_that_add_something_create_a_database() {
    let commands = "stats,jobs q,show q 1,redrive q --all,cancel q 1,purge q --state dead,pause q,resume q,tail s,\
                    schedules,locks,backup copy.db";
    let sandbox = Sandbox::new();
    commands.split(',').for_each(|command| sandbox.run(command).fails(1, "does not exist"));
    sandbox.run("enqueue q missing.jsonl").fails(1, "cannot read \"missing.jsonl\"");
    assert!(sandbox.files().is_empty());

    Connection::open(&sandbox.db).unwrap().execute_batch("CREATE TABLE mine (a)").unwrap();
    let before = std::fs::read(&sandbox.db).unwrap();
    commands.split(',').for_each(|command| sandbox.run(command).fails(1, "no quaystore tables"));
    assert!(std::fs::read(&sandbox.db).unwrap() == before);
}

#[test]
fn wrong_arguments_exit_with_2() {
    let sandbox = Sandbox::with_jobs("1");
    Ran::of(sandbox.command("stats").env_remove("QUAYSTORE_DB")).fails(2, "set QUAYSTORE_DB");
    for (arguments, message) in [
        ("--db :memory: enqueue q", "name a file"),
        ("jobs __quaystore_q", "__quaystore_"),
        ("jobs q --state gone", "pending, processing or dead"),
        ("purge q", "--state"),
        ("redrive q", "<ID>"),
        ("work q", "<COMMAND>"),
        ("work q --concurrency 0 -- true", "--concurrency"),
        ("enqueue q --delay 5", "with its unit"),
        ("enqueue q --run-at 2030-01-01", "with its offset"),
        ("pause q --until 2001-01-01T00:00:00Z", "has passed"),
    ] {
        sandbox.run(arguments).fails(2, message);
    }
}

#[test]
fn a_busy_database_exits_with_75_and_can_still_be_read() {
    let sandbox = Sandbox::with_jobs("1");
    let writer = Connection::open(&sandbox.db).unwrap();
    writer.execute_batch("BEGIN IMMEDIATE").unwrap();
    sandbox.pipe("enqueue q --lock-timeout 200ms", "2").fails(75, "try again");
    assert_eq!(sandbox.jobs().len(), 1);
}

#[test]
fn a_closed_pipe_is_no_panic() {
    let sandbox = Sandbox::with_jobs("1\n2");
    let closed = || std::io::pipe().unwrap().1;
    for arguments in ["--help", "stats", "jobs q --json", "show q 1", "migrate --print", "enqueue q"] {
        let ran = Ran::of(sandbox.command(arguments).stdout(closed()));
        assert!(ran.code == Some(0) && ran.stderr.is_empty(), "{arguments}: {ran:?}");
    }
    assert_eq!(Ran::of(sandbox.command("show q 9").stderr(closed())).code, Some(1));
    assert_eq!(Ran::of(sandbox.command("nonsense").stderr(closed())).code, Some(2));
    Ran::of(sandbox.worker("q --drain --verbose", "echo noise >&2").stderr(closed())).ok();
    assert!(sandbox.jobs().is_empty());
}

#[test]
fn a_password_is_never_shown() {
    let sandbox = Sandbox::with_jobs("1");
    let files = sandbox.files();
    let check = |ran: Ran| assert!(!format!("{ran:?}").contains("hunter2"), "{ran:?}");
    // None of these is well-formed, so nothing is dialled.
    for url in [
        "postgres://me:hunter2@localhost:port/db",
        "postgres://localhost/db?password=a&hunter2=b",
        "postgress://me:hunter2@localhost/db",
        "postgres:/me:hunter2@localhost",
        "me:hunter2@localhost",
        "host=localhost port=none password=hunter2",
        "host=localhost password=a hunter2=b",
        "password=hunter2",
    ] {
        for arguments in ["", "--help", "help stats", "stats --help", "stats --nonsense", "stats -v", "migrate"] {
            check(Ran::of(sandbox.command(arguments).env("QUAYSTORE_DB", url)));
        }
        for before in ["", "stats", "stats --db", "show q", "enqueue q", "jobs q --state", "schedules remove"] {
            check(Ran::of(sandbox.command(before).arg(url)));
        }
        check(Ran::of(sandbox.command("stats").arg(format!("--database={url}"))));
    }
    assert_eq!(sandbox.files(), files);
}

#[test]
fn a_keyword_string_is_postgres_unless_there_is_such_a_file() {
    let sandbox = Sandbox::new();
    let enqueue = |db: &str| Ran::of(sandbox.command("enqueue q").env("QUAYSTORE_DB", db));
    // Its port is no number, so nothing is dialled.
    let keywords = "host=127.0.0.1 port=none dbname=app";
    enqueue(keywords).fails(2, "port must be a number");
    assert!(sandbox.files().is_empty());
    sandbox.touch(keywords);
    enqueue(keywords).ok();
}

#[test]
fn what_a_shell_or_an_editor_left_in_an_argument_is_warned_of() {
    let sandbox = Sandbox::new();
    for (db, warning) in
        [("sqlite:app.db", "/sqlite:app.db"), ("'app.db'", "quotes"), ("app.db\r", "QUAYSTORE_DB ends")]
    {
        Ran::of(sandbox.command("enqueue q").env("QUAYSTORE_DB", db)).fails(0, warning);
    }
    Ran::of(sandbox.command("enqueue").arg("emails\r")).fails(0, "Windows line ends");
}
