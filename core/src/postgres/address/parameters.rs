//! libpq's parameters by name, and where each value came from.

use std::{collections::BTreeMap, str::FromStr};

use crate::{Error, Result};

/// The parameters that are read.
const KNOWN: [&str; 37] = [
    "application_name",
    "channel_binding",
    "connect_timeout",
    "dbname",
    "fallback_application_name",
    "gssencmode",
    "host",
    "hostaddr",
    "keepalives",
    "keepalives_count",
    "keepalives_idle",
    "keepalives_interval",
    "keepalives_retries",
    "load_balance_hosts",
    "options",
    "passfile",
    "password",
    "pgbouncer",
    "port",
    "require_auth",
    "requirepeer",
    "requiressl",
    "service",
    "ssl_max_protocol_version",
    "ssl_min_protocol_version",
    "sslcert",
    "sslcertmode",
    "sslcrl",
    "sslcrldir",
    "sslkey",
    "sslmode",
    "sslnegotiation",
    "sslpassword",
    "sslrootcert",
    "target_session_attrs",
    "tcp_user_timeout",
    "user",
];

/// Parameters that are meant for other clients, or for features that we never use. Any other unknown one is refused,
/// since a misspelt `sslmode` must not pass for none.
const IGNORED: [&str; 15] = [
    "client_encoding",
    "connection_limit",
    "gssdelegation",
    "gsslib",
    "krbsrvname",
    "pool_timeout",
    "pooler",
    "schema",
    "socket_timeout",
    "sslcompression",
    "sslsni",
    "statement_cache_size",
    "supa",
    "uselibpqcompat",
    "workaround",
];

pub(super) fn is_parameter(name: &str) -> bool {
    KNOWN.contains(&name) || IGNORED.contains(&name)
}

pub(super) fn unknown(name: &str, place: &str) -> Error {
    Error::invalid(format!("{place} has the unknown parameter {name:?}; correct or remove it"))
}

/// Where a value came from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    Url,
    Keywords,
    ServiceFile,
    Variable(&'static str),
}

impl Origin {
    /// Whether the value is in the connection string itself, and so is the program's own choice.
    fn is_written(self) -> bool {
        matches!(self, Self::Url | Self::Keywords)
    }
}

/// Decoded values. They are bytes, because a password need not be text.
#[derive(Default)]
pub(super) struct Parameters(BTreeMap<String, (Vec<u8>, Origin)>);

impl Parameters {
    /// Replaces any earlier value. An empty one counts as none, unless that could switch a check off.
    pub(super) fn set(&mut self, name: &str, value: impl Into<Vec<u8>>, origin: Origin) {
        let value = value.into();
        let keeps_empty = origin.is_written() && matches!(name, "sslmode" | "channel_binding");
        if value.is_empty() && !keeps_empty {
            self.0.remove(name);
        } else {
            self.0.insert(name.to_owned(), (value, origin));
        }
    }

    /// After an empty value or a wrong separator, the password is taken for a name, which the server would quote.
    pub(super) fn refuse_slips(&self) -> Result<()> {
        let holds_password = |value: &[u8]| String::from_utf8_lossy(value).contains("password=");
        match self.0.iter().find(|(name, (value, _))| *name != "password" && holds_password(value)) {
            Some((name, _)) => Err(self.refusal(name, "runs on into the password; check what comes between them")),
            None => Ok(()),
        }
    }

    /// Sets it unless it has a value.
    pub(super) fn fill_in(&mut self, name: &str, value: &str, origin: Origin) {
        if self.origin(name).is_none() {
            self.set(name, value, origin);
        }
    }

    /// Turns `requiressl=1` into `sslmode=require`, unless there is a mode already.
    pub(super) fn read_requiressl(&mut self) {
        if let Some(origin) = self.origin("requiressl").filter(|_| self.bytes("requiressl") == Some(b"1")) {
            self.fill_in("sslmode", "require", origin);
        }
    }

    pub(super) fn origin(&self, name: &str) -> Option<Origin> {
        self.0.get(name).map(|(_, origin)| *origin)
    }

    /// Whether the connection string itself sets it.
    pub(super) fn is_written(&self, name: &str) -> bool {
        self.origin(name).is_some_and(Origin::is_written)
    }

    pub(super) fn bytes(&self, name: &str) -> Option<&[u8]> {
        debug_assert!(KNOWN.contains(&name));
        self.0.get(name).map(|(value, _)| value.as_slice())
    }

    pub(super) fn text(&self, name: &str) -> Result<Option<&str>> {
        self.bytes(name).map(str::from_utf8).transpose().map_err(|_| self.refusal(name, "is not UTF-8"))
    }

    /// The values that commas part, or none.
    pub(super) fn list(&self, name: &str) -> Result<Vec<&str>> {
        Ok(self.text(name)?.map(|text| text.split(',').map(str::trim).collect()).unwrap_or_default())
    }

    pub(super) fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        let number = self.text(name)?.map(|text| text.trim().parse());
        number.transpose().map_err(|_| self.refusal(name, "must be a whole number"))
    }

    /// What the value stands for among `choices`.
    pub(super) fn choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
        let Some(text) = self.text(name)? else { return Ok(None) };
        match choices.iter().find(|(word, _)| *word == text.trim()) {
            Some((_, meaning)) => Ok(Some(*meaning)),
            None => {
                let words: Vec<_> = choices.iter().map(|(word, _)| *word).collect();
                Err(self.refusal(name, &format!("must be one of {}", words.join(", "))))
            }
        }
    }

    /// The parameter as its user wrote it.
    pub(super) fn label(&self, name: &str) -> String {
        match self.origin(name) {
            Some(Origin::Variable(variable)) => variable.to_owned(),
            Some(Origin::ServiceFile) => format!("{name} in the service file"),
            _ => name.to_owned(),
        }
    }

    pub(super) fn refusal(&self, name: &str, why: &str) -> Error {
        Error::invalid(format!("{} {why}", self.label(name)))
    }
}
