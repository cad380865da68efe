//! The hosts that a connection string lists.

use serde::{Deserialize, Serialize};

use super::parameters::Parameters;
use crate::Result;

pub(super) const DEFAULT_HOST: &str = "localhost";
pub(super) const DEFAULT_PORT: u16 = 5432;

/// One server. It has no `Debug`, since it holds a password.
#[derive(Serialize)]
pub struct Host {
    /// The name that its certificate must have, or the folder of its Unix socket.
    pub name: String,
    /// Its IP address, if the name is not to be looked up.
    pub ip: Option<String>,
    /// Its port.
    pub port: u16,
    /// The user's password there.
    pub password: Option<Vec<u8>>,
}

impl Host {
    /// Whether it is reached by a Unix socket, which has no TLS.
    pub fn is_socket(&self) -> bool {
        self.ip.is_none() && self.name.starts_with('/')
    }
}

/// libpq's `target_session_attrs`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "they mean what they mean to libpq")]
pub enum SessionKind {
    Any,
    ReadWrite,
    ReadOnly,
    Primary,
    Standby,
    PreferStandby,
}

impl SessionKind {
    pub(super) const NAMES: [(&str, Self); 6] = [
        ("any", Self::Any),
        ("read-write", Self::ReadWrite),
        ("read-only", Self::ReadOnly),
        ("primary", Self::Primary),
        ("standby", Self::Standby),
        ("prefer-standby", Self::PreferStandby),
    ];

    /// A query that gives a row, with the reason, if its session is not of this kind.
    pub fn check(self) -> Option<&'static str> {
        match self {
            Self::Any | Self::PreferStandby => None,
            Self::ReadWrite => Some("SELECT 'it is read-only' WHERE current_setting('transaction_read_only') = 'on'"),
            Self::ReadOnly => Some("SELECT 'it takes writes' WHERE current_setting('transaction_read_only') = 'off'"),
            Self::Primary => Some("SELECT 'it is a standby' WHERE pg_is_in_recovery()"),
            Self::Standby => Some("SELECT 'it is not a standby' WHERE NOT pg_is_in_recovery()"),
        }
    }
}

pub(super) fn read(parameters: &Parameters) -> Result<Vec<Host>> {
    let names = parameters.list("host")?;
    let ips = parameters.list("hostaddr")?;
    let ports = parameters.list("port")?;
    let count = names.len().max(ips.len()).max(1);
    if !names.is_empty() && !ips.is_empty() && names.len() != ips.len() {
        return Err(parameters.refusal("hostaddr", "must list one address for each host"));
    }
    if ports.len() > 1 && ports.len() != count {
        return Err(parameters.refusal("port", "must be one port, or one for each host"));
    }
    let host = |index: usize| {
        let ip = entry(&ips, index);
        let port = entry(&ports, if ports.len() > 1 { index } else { 0 }).map_or(Ok(DEFAULT_PORT), str::parse);
        Ok(Host {
            name: entry(&names, index).or(ip).unwrap_or(DEFAULT_HOST).to_owned(),
            ip: ip.map(str::to_owned),
            port: port.map_err(|_| parameters.refusal("port", "must be a number up to 65535"))?,
            password: parameters.bytes("password").map(<[u8]>::to_vec),
        })
    };
    (0..count).map(host).collect()
}

fn entry<'a>(list: &[&'a str], index: usize) -> Option<&'a str> {
    list.get(index).copied().filter(|entry| !entry.is_empty())
}
