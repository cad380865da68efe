//! Connection strings, and what fills them in. `as-psql.test.js` takes the same rules to a real server.

use quaystore_core::{
    Result,
    postgres::{
        Address, AddressOptions, Environment, File, HostSearch, PoolerProbe, ProbeStep, SslMode, is_keyword_string,
    },
};

/// Names that start with `/` are files. Those with `public` in their name can be read by anyone.
struct Process<'a>(&'a [(&'a str, &'a str)]);

impl Environment for Process<'_> {
    fn variable(&self, name: &str) -> Option<String> {
        self.0.iter().find(|(known, _)| *known == name).map(|(_, value)| (*value).to_owned())
    }

    fn file(&self, path: &str) -> Option<File> {
        Some(File { bytes: self.variable(path)?.into_bytes(), is_private: !path.contains("public") })
    }

    fn user(&self) -> Option<String> {
        Some("me".to_owned())
    }

    fn home(&self) -> Option<String> {
        Some("/home".to_owned())
    }

    fn is_windows(&self) -> bool {
        false
    }
}

fn read(text: &str, process: &[(&str, &str)]) -> Result<Address> {
    Address::read(text, AddressOptions::default(), &Process(process))
}

fn target(address: &Address) -> String {
    let host = |host: &quaystore_core::postgres::Host| {
        let password = String::from_utf8_lossy(host.password.as_deref().unwrap_or(b"-"));
        format!("{password}@{}:{}", host.name, host.port)
    };
    let hosts: Vec<_> = address.hosts.iter().map(host).collect();
    format!("{} {} {}", address.user, hosts.join(","), address.dbname)
}

fn warned_of(address: &Address) -> Vec<&str> {
    address.warnings.iter().map(|warning| &*warning.name).collect()
}

#[test]
fn each_form_names_its_target() {
    for (text, expected) in [
        ("postgres://", "me -@localhost:5432 me"),
        (" PostgreSQL://u@h/db\r\n", "u -@h:5432 db"),
        ("postgres://me@corp:p%2F?w@[::1]:5433/my%20db?port=1&user=you", "you p/?w@::1:1 my db"),
        ("postgres://u:p@localhost:5433/db?host=/run/pg", "u p@/run/pg:5433 db"),
        ("postgres://%2Frun%2Fpg/db", "me -@/run/pg:5432 db"),
        ("postgres://a,b:2/db", "me -@a:5432,-@b:2 db"),
        ("postgres:///db?host=a&port=1&host=b&port=2", "me -@a:1,-@b:2 db"),
        ("postgres:///db?host=a,b&port=7&password=x@y", "me x@y@a:7,x@y@b:7 db"),
        ("hostaddr=127.0.0.1 dbname = 'my db' password='it\\'s' user=a\\ b", "a b it's@127.0.0.1:5432 my db"),
        ("dbname=a dbname=b password=''", "me -@localhost:5432 b"),
    ] {
        assert_eq!(target(&read(text, &[]).unwrap()), expected, "{text}");
    }
}

#[test]
fn variables_move_a_url_only_when_asked_to_and_warn_otherwise() {
    let process = [("PGHOST", "far"), ("PGPORT", "5432"), ("PGUSER", "you"), ("PGDATABASE", "x"), ("PGPASSWORD", "p")];
    let unmoved = read("postgres:///db", &process).unwrap();
    assert_eq!((&*target(&unmoved), warned_of(&unmoved)), ("me p@localhost:5432 db", vec!["PGHOST", "PGUSER"]));
    let asked = AddressOptions { pg_environment: true, ..AddressOptions::default() };
    for moved in [Address::read("postgres:///db", asked, &Process(&process)), read("dbname=db", &process)] {
        let moved = moved.unwrap();
        assert_eq!((&*target(&moved), warned_of(&moved)), ("you p@far:5432 db", vec![]));
    }
}

#[test]
fn a_password_file_is_read_as_editors_save_it_or_else_warned_of() {
    let lines = "\u{feff}b:*:*:*:second\r\n\\*:*:*:*:star\r\nshort:line\r\n*:5432:db:me:fir\\:st:rest";
    let address = read("postgres://a,b/db", &[("/home/.pgpass", lines)]).unwrap();
    assert_eq!(target(&address), "me fir:st@a:5432,second@b:5432 db");
    for (path, why) in [("/public", "chmod 600"), ("/utf-16", "not UTF-8"), ("/absent", "cannot be read")] {
        let address =
            read("postgres://a/db", &[("PGPASSFILE", path), ("/public", lines), ("/utf-16", "*\0:\0")]).unwrap();
        assert!(address.hosts[0].password.is_none() && address.warnings[0].detail.as_ref().unwrap().contains(why));
    }
}

#[test]
fn no_check_is_weaker_than_was_asked_for() {
    for (query, variable, expected) in [
        ("sslmode=verify-ca", ("", ""), SslMode::VerifyFull),
        ("", ("PGSSLROOTCERT", "system"), SslMode::VerifyFull),
        ("sslrootcert=/root", ("PGSSLMODE", "disable"), SslMode::VerifyCa),
        ("sslmode=verify-full&ssl=true", ("", ""), SslMode::VerifyFull),
        ("sslmode=disable&ssl=true", ("", ""), SslMode::Require),
        ("", ("PGREQUIRESSL", "1"), SslMode::Require),
        ("requiressl=1", ("PGSSLMODE", "disable"), SslMode::Require),
        ("sslmode=require", ("PGSSLCERT", "/absent"), SslMode::Require),
        ("sslmode=disable", ("PGSSLROOTCERT", "system"), SslMode::Disable),
    ] {
        assert_eq!(read(&format!("postgres://h?{query}"), &[variable]).unwrap().tls.mode, expected, "{query}");
    }
    for (query, variable, named) in [
        ("sslmode=verify-full", ("PGSSLCRL", "/list"), "PGSSLCRL"),
        ("sslmode=verify-full", ("/home/.postgresql/root.crl", ""), "root.crl"),
        ("sslcertmode=require", ("", ""), "sslcertmode"),
        ("sslcert=/c&sslkey=/k&sslpassword=x", ("", ""), "sslpassword"),
        ("", ("PGREQUIREPEER", "postgres"), "PGREQUIREPEER"),
        ("", ("PGREQUIREAUTH", "md5"), "PGREQUIREAUTH"),
        ("ssl_max_protocol_version=TLSv1.1", ("", ""), "ssl_max_protocol_version"),
        ("sslnegotiation=direct", ("", ""), "sslnegotiation"),
        ("sslmode=verify-full&sslmode=", ("", ""), "sslmode must be one of"),
        ("user=me%20password=x", ("", ""), "user runs on into the password"),
        ("service=absent", ("", ""), "service"),
    ] {
        let refusal = read(&format!("postgres://h?{query}"), &[variable]).err().unwrap().to_string();
        assert!(refusal.contains(named), "{refusal}");
    }
    assert_eq!(warned_of(&read("postgres://h?gssencmode=require&sslsni=0&supa=x", &[]).unwrap()), ["gssencmode"]);
}

#[test]
fn a_name_with_an_equals_sign_can_still_be_a_file() {
    for text in ["host=db dbname=app", "dbname=app", "service=main", " user = a  port = 1"] {
        assert!(is_keyword_string(text), "{text}");
    }
    for text in ["user=42.db", "host=web 1/jobs.db", "year=2030 month=1.db", "app.db"] {
        assert!(!is_keyword_string(text), "{text}");
    }
}

#[test]
fn no_connection_string_panics_or_shows_its_password() {
    let pieces =
        ["@", ":", "/", "?", "&", "=", "%", "%00", "%ff", "[", "]", ",", "#", " ", "é", "a", "99999", "'", "\\"];
    let shapes = [
        "postgres://user:~SECRET~@~host:5432/db",
        "postgres://~user:SECRET@host~/db?sslmode=~",
        "postgres://host/db?password=~SECRET~&connect_timeout=1~",
        "postgres://host/db?user=me&password=a~SECRET=~",
        "host=a~ password=a~SECRET~ port=1~",
    ];
    let mut rng = fastrand::Rng::with_seed(1);
    let mut taken = 0;
    for shape in shapes.repeat(1_500) {
        let mut noise = || (0..rng.u8(..3)).filter_map(|_| rng.choice(pieces)).collect::<String>();
        let text: String = shape.chars().map(|c| if c == '~' { noise() } else { c.to_string() }).collect();
        match read(&text, &[]) {
            Ok(_) => taken += 1,
            Err(error) => assert!(!format!("{error:?}").contains("SECRET"), "{text} gave {error:?}"),
        }
    }
    assert!((500..7_000).contains(&taken), "{taken} were taken, so one side is hardly tested");
}

#[test]
fn a_standby_will_do_only_until_a_primary_has_been_met() {
    let search = HostSearch::new(&read("postgres://a,b", &[]).unwrap());
    let order = || search.attempts(0).iter().map(|each| format!("{}{:?} ", each.host, each.kind)).collect::<String>();
    assert_eq!(order(), "0ReadWrite 1ReadWrite 0Any 1Any ");
    search.succeeded(search.attempts(0)[1]);
    assert_eq!(order(), "1ReadWrite 0ReadWrite ");
}

#[test]
fn a_pooler_is_found_however_it_hands_out_its_sessions() {
    let verdict = |serve: &dyn Fn(usize, usize) -> String| {
        let (mut probe, mut step, mut turns) = (PoolerProbe::new("app"), ProbeStep::Ask(0), 0);
        while let ProbeStep::Ask(connection) = step {
            step = probe.answer(&serve(connection, turns));
            turns += 1;
        }
        (step, turns)
    };
    assert_eq!(verdict(&|_, _| "7 app".to_owned()), (ProbeStep::OwnSessions, 1));
    assert_eq!(verdict(&|connection, _| format!("{connection} ")), (ProbeStep::OwnSessions, 16));
    assert_eq!(verdict(&|_, _| "7 pooler".to_owned()), (ProbeStep::SharedSessions, 2));
    for sessions in 2..5 {
        assert_eq!(verdict(&|_, turn| format!("{} ", turn % sessions)), (ProbeStep::SharedSessions, 3));
    }
}
