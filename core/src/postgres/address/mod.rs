//! Where a Postgres server is and how to reach it, worked out as psql does.
//!
//! The connection string comes first, then the service file, then environment variables, then the default files.
//! No error here quotes any part of the string but a parameter's name. In a malformed one, any other part could be
//! the password.

mod environment;
mod hosts;
mod keywords;
mod parameters;
mod password_file;
mod security;
mod url;

pub use environment::{Environment, File};
pub use hosts::{Host, SessionKind};
pub use keywords::{is_keyword_string, starts_with_keyword};
use parameters::Parameters;
pub use security::{ChannelBinding, PemFile, Roots, SslMode, TlsOptions};
use serde::Serialize;
pub use url::is_url;

use crate::{Error, Event, Result};

/// How long reaching a server may take, unless the connection string says.
pub const CONNECT_TIMEOUT_MS: i64 = 10_000;

/// What a program says beside the connection string.
#[derive(Default)]
pub struct AddressOptions {
    /// The certificates to trust, as PEM.
    pub roots: Option<Vec<u8>>,
    /// Whether `PGHOST` and its like apply to a URL, as they do to a keyword string.
    pub pg_environment: bool,
}

/// All that is needed to connect. It has no `Debug`, since it holds passwords.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Address {
    /// There is at least one.
    pub hosts: Vec<Host>,
    /// Whether they are tried in a random order.
    #[serde(skip)]
    pub shuffles_hosts: bool,
    /// The kind of session to look for among them.
    #[serde(skip)]
    pub wanted: SessionKind,
    /// The role.
    pub user: String,
    /// The database.
    pub dbname: String,
    /// Options for the server's process.
    pub options: Option<String>,
    /// What the sessions are called.
    pub application_name: String,
    /// How long each host may take to give a session.
    pub connect_timeout_ms: i64,
    /// TCP's own checks of an idle connection, unless they are off.
    pub keepalive: Option<Keepalive>,
    /// How long sent data may go unacknowledged.
    pub tcp_user_timeout_ms: Option<u32>,
    /// How to encrypt, and whom to trust.
    pub tls: TlsOptions,
    /// Whether it says that it leads to a transaction pooler.
    pub is_behind_pooler: bool,
    /// What was passed over, and should not go unseen.
    pub warnings: Vec<Event>,
}

/// When TCP probes an idle connection.
#[derive(Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Keepalive {
    /// Seconds until the first probe.
    pub idle_s: u32,
    /// Seconds between probes.
    pub interval_s: u32,
    /// How many may go unanswered.
    pub count: u32,
}

impl Address {
    /// Reads a URL or a keyword string.
    pub fn read(text: &str, options: AddressOptions, environment: &dyn Environment) -> Result<Self> {
        let text = text.trim();
        let mut parameters = match (is_url(text), starts_with_keyword(text)) {
            (true, _) => url::read(text)?,
            (false, true) => keywords::read(text)?,
            (false, false) => {
                let forms = "postgres://user:password@host/database, or host=… dbname=… user=…";
                return Err(Error::invalid(format!("this is no Postgres connection string; write {forms}")));
            }
        };
        parameters.refuse_slips()?;
        let may_choose_database = options.pg_environment || !is_url(text);
        let warnings = environment::fill_in(&mut parameters, environment, may_choose_database)?;
        let mut address = Self::of(&parameters, options.roots, environment, warnings)?;
        if parameters.origin("password").is_none() {
            let Self { hosts, dbname, user, warnings, .. } = &mut address;
            warnings.extend(password_file::fill_in(hosts, dbname, user, &parameters, environment)?);
        }
        Ok(address)
    }

    fn of(
        parameters: &Parameters,
        roots: Option<Vec<u8>>,
        environment: &dyn Environment,
        mut warnings: Vec<Event>,
    ) -> Result<Self> {
        let user = parameters.text("user")?.map(str::to_owned).or_else(|| environment.user());
        let user = user.ok_or_else(|| Error::invalid("the connection string names no user; add one"))?;
        let application_name = parameters.text("application_name")?.or(parameters.text("fallback_application_name")?);
        let connect_timeout_s = above_zero(parameters, "connect_timeout")?;
        Ok(Self {
            hosts: hosts::read(parameters)?,
            shuffles_hosts: parameters.choice("load_balance_hosts", &[("disable", false), ("random", true)])?
                == Some(true),
            wanted: parameters.choice("target_session_attrs", &SessionKind::NAMES)?.unwrap_or(SessionKind::Any),
            dbname: parameters.text("dbname")?.unwrap_or(&user).to_owned(),
            user,
            options: parameters.text("options")?.map(str::to_owned),
            application_name: application_name.unwrap_or("quaystore").to_owned(),
            connect_timeout_ms: connect_timeout_s.map_or(CONNECT_TIMEOUT_MS, |seconds| i64::from(seconds) * 1_000),
            keepalive: keepalive(parameters)?,
            tcp_user_timeout_ms: above_zero(parameters, "tcp_user_timeout")?,
            tls: security::read(parameters, roots, environment, &mut warnings)?,
            is_behind_pooler: parameters.text("pgbouncer")? == Some("true"),
            warnings,
        })
    }
}

/// Zero or less stands for the default.
fn above_zero(parameters: &Parameters, name: &str) -> Result<Option<u32>> {
    let number = parameters.number::<i64>(name)?.filter(|number| *number > 0);
    Ok(number.map(|number| u32::try_from(number).unwrap_or(u32::MAX)))
}

fn keepalive(parameters: &Parameters) -> Result<Option<Keepalive>> {
    let count = above_zero(parameters, "keepalives_count")?.or(above_zero(parameters, "keepalives_retries")?);
    let keepalive = Keepalive {
        idle_s: above_zero(parameters, "keepalives_idle")?.unwrap_or(30),
        interval_s: above_zero(parameters, "keepalives_interval")?.unwrap_or(10),
        count: count.unwrap_or(3),
    };
    Ok((parameters.number::<i64>("keepalives")? != Some(0)).then_some(keepalive))
}
