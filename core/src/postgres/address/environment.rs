//! Filling in what a connection string leaves out, from the service file and from environment variables.

use super::{
    hosts::{DEFAULT_HOST, DEFAULT_PORT},
    parameters::{Origin, Parameters, is_parameter, unknown},
};
use crate::{Error, Event, Result, error::quoted};

/// What a shell knows of the process that it runs in.
pub trait Environment {
    /// The value of an environment variable.
    fn variable(&self, name: &str) -> Option<String>;

    /// A plain file, if it can be read.
    fn file(&self, path: &str) -> Option<File>;

    /// The system's name for the user.
    fn user(&self) -> Option<String>;

    /// The user's home folder.
    fn home(&self) -> Option<String>;

    /// Whether libpq's files are where Windows keeps them.
    fn is_windows(&self) -> bool;
}

/// One of libpq's files.
pub struct File {
    /// What it holds.
    pub bytes: Vec<u8>,
    /// Whether its permissions keep the group and others out.
    pub is_private: bool,
}

impl File {
    /// Its lines, without the blank ones and the comments.
    pub(super) fn lines(&self) -> Option<impl Iterator<Item = &str>> {
        let text = str::from_utf8(&self.bytes).ok().filter(|text| !text.contains('\0'))?;
        let lines = text.trim_start_matches('\u{feff}').split(['\n', '\r']);
        Some(lines.filter(|line| !line.trim().is_empty() && !line.trim_start().starts_with('#')))
    }
}

/// Where libpq looks for one of the user's files.
pub(super) fn default_path(environment: &dyn Environment, on_unix: &str, on_windows: &str) -> Option<String> {
    if environment.is_windows() {
        return Some(format!("{}/postgresql/{on_windows}", environment.variable("APPDATA")?));
    }
    Some(format!("{}/{on_unix}", environment.home()?))
}

/// These say how to connect, and always apply.
const HOW: [(&str, &str); 19] = [
    ("PGAPPNAME", "application_name"),
    ("PGCHANNELBINDING", "channel_binding"),
    ("PGCONNECT_TIMEOUT", "connect_timeout"),
    ("PGGSSENCMODE", "gssencmode"),
    ("PGPASSFILE", "passfile"),
    ("PGPASSWORD", "password"),
    ("PGREQUIREAUTH", "require_auth"),
    ("PGREQUIREPEER", "requirepeer"),
    ("PGREQUIRESSL", "requiressl"),
    ("PGSSLCERT", "sslcert"),
    ("PGSSLCERTMODE", "sslcertmode"),
    ("PGSSLCRL", "sslcrl"),
    ("PGSSLCRLDIR", "sslcrldir"),
    ("PGSSLKEY", "sslkey"),
    ("PGSSLMAXPROTOCOLVERSION", "ssl_max_protocol_version"),
    ("PGSSLMINPROTOCOLVERSION", "ssl_min_protocol_version"),
    ("PGSSLMODE", "sslmode"),
    ("PGSSLNEGOTIATION", "sslnegotiation"),
    ("PGSSLROOTCERT", "sslrootcert"),
];

/// These say which database to reach. Version 0.1 ignored them, and an upgrade must not move a program to another
/// database. So they apply to a URL only where that is asked for.
const WHERE: [(&str, &str); 8] = [
    ("PGDATABASE", "dbname"),
    ("PGHOST", "host"),
    ("PGHOSTADDR", "hostaddr"),
    ("PGLOADBALANCEHOSTS", "load_balance_hosts"),
    ("PGOPTIONS", "options"),
    ("PGPORT", "port"),
    ("PGTARGETSESSIONATTRS", "target_session_attrs"),
    ("PGUSER", "user"),
];

/// Gives a warning for each variable that psql would have obeyed, and that is left out.
pub(super) fn fill_in(
    parameters: &mut Parameters,
    environment: &dyn Environment,
    may_choose_database: bool,
) -> Result<Vec<Event>> {
    let fill_in_from = |parameters: &mut Parameters, variables: &[(&'static str, &str)]| {
        for (variable, name) in variables {
            let value = environment.variable(variable).unwrap_or_default();
            parameters.fill_in(name, &value, Origin::Variable(variable));
        }
    };
    if may_choose_database {
        fill_in_from(parameters, &[("PGSERVICE", "service")]);
    }
    // `requiressl` is an old way to write `sslmode`, and ranks with it by where it stands.
    parameters.read_requiressl();
    fill_in_from_service(parameters, environment)?;
    parameters.read_requiressl();
    fill_in_from(parameters, &HOW);
    parameters.read_requiressl();
    if may_choose_database {
        fill_in_from(parameters, &WHERE);
        return Ok(Vec::new());
    }
    let left_out = WHERE.iter().chain(&[("PGSERVICE", "service")]);
    let left_out = left_out.filter(|(variable, name)| would_matter(parameters, environment, variable, name));
    let detail = "it is not applied to a URL; put its value in the URL, or turn on the option pgEnvironment";
    Ok(left_out.map(|(variable, _)| Event::warning(variable, detail)).collect())
}

fn would_matter(parameters: &Parameters, environment: &dyn Environment, variable: &str, name: &str) -> bool {
    let Some(value) = environment.variable(variable).filter(|value| !value.is_empty()) else { return false };
    let default = match name {
        "host" => Some(DEFAULT_HOST.to_owned()),
        "port" => Some(DEFAULT_PORT.to_string()),
        "user" => environment.user(),
        "dbname" => parameters.text("user").ok().flatten().map(str::to_owned).or_else(|| environment.user()),
        _ => None,
    };
    parameters.origin(name).is_none() && Some(value) != default
}

fn fill_in_from_service(parameters: &mut Parameters, environment: &dyn Environment) -> Result<()> {
    let Some(service) = parameters.text("service")?.map(str::to_owned) else { return Ok(()) };
    let own = environment.variable("PGSERVICEFILE");
    let own = own.or_else(|| default_path(environment, ".pg_service.conf", ".pg_service.conf"));
    let shared = environment.variable("PGSYSCONFDIR").map(|folder| format!("{folder}/pg_service.conf"));
    for path in own.into_iter().chain(shared) {
        let Some(file) = environment.file(&path) else { continue };
        let unreadable = |why: &str| Error::invalid(format!("the service file {} {why}", quoted(&path)));
        let mut lines = file.lines().ok_or_else(|| unreadable("is not UTF-8; save it as that"))?.map(str::trim);
        if !lines.any(|line| line == format!("[{service}]")) {
            continue;
        }
        for line in lines.take_while(|line| !line.starts_with('[')) {
            let (name, value) = line.split_once('=').ok_or_else(|| unreadable("has a line that is not name=value"))?;
            if !is_parameter(name.trim()) {
                return Err(unknown(name, "the service file"));
            }
            parameters.fill_in(name.trim(), value.trim_start(), Origin::ServiceFile);
        }
        return Ok(());
    }
    Err(parameters.refusal("service", "names no service of ~/.pg_service.conf, PGSERVICEFILE or PGSYSCONFDIR"))
}
