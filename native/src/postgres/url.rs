//! Connection URLs, as libpq reads them and as hosting providers hand them out.
//!
//! No error here quotes any part of a URL but a parameter's name. In a malformed one, any other
//! part could be the password.

use std::{path::PathBuf, time::Duration};

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::tls::{self, Roots, TlsOptions};
use crate::{Error, Result, StoreBuilder};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Parameters that are meant for other clients. Any other unknown one is refused, since a misspelt
/// `sslmode` must not pass for none.
const FOR_OTHERS: [&str; 12] = [
    "client_encoding",
    "connection_limit",
    "gssencmode",
    "pool_timeout",
    "pooler",
    "schema",
    "socket_timeout",
    "sslsni",
    "statement_cache_size",
    "supa",
    "uselibpqcompat",
    "workaround",
];

/// Parameters that tokio-postgres reads.
const PASSED_ON: [&str; 18] = [
    "application_name",
    "channel_binding",
    "connect_timeout",
    "dbname",
    "host",
    "hostaddr",
    "keepalives",
    "keepalives_idle",
    "keepalives_interval",
    "keepalives_retries",
    "load_balance_hosts",
    "options",
    "password",
    "port",
    "sslnegotiation",
    "target_session_attrs",
    "tcp_user_timeout",
    "user",
];

#[derive(Clone)]
pub(super) struct Server {
    pub(super) config: Config,
    pub(super) tls: MakeRustlsConnect,
    /// Whether the URL says that it leads to a transaction pooler.
    pub(super) pooled: bool,
}

impl Server {
    pub(super) fn parse(url: &str, options: &StoreBuilder) -> Result<Self> {
        let (address, query) = split(url.trim()).ok_or_else(malformed)?;
        let roots = options.root_certificate.clone().map(Roots::Pem);
        let (mut tls, mut pooled, mut passed_on) = (TlsOptions { roots, ..TlsOptions::default() }, false, Vec::new());
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) = pair.split_once('=').ok_or_else(malformed)?;
            let value = percent_decode_str(value).decode_utf8().map_err(|_| malformed())?;
            match name {
                "sslmode" => tls.mode = value.parse()?,
                "ssl" if value == "true" => tls.mode = tls.mode.max(tls::Mode::Require),
                "sslrootcert" if value == "system" => drop(tls.roots.get_or_insert(Roots::System)),
                "sslrootcert" => drop(tls.roots.get_or_insert(Roots::File(PathBuf::from(&*value)))),
                "sslcert" => tls.certificate = Some(PathBuf::from(&*value)),
                "sslkey" => tls.key = Some(PathBuf::from(&*value)),
                "pgbouncer" => pooled = value == "true",
                _ if PASSED_ON.contains(&name) => passed_on.push(pair),
                _ if FOR_OTHERS.contains(&name) => {}
                // After an unescaped `&` in a `password` parameter, this name is part of the password.
                _ if query.contains("password=") => return Err(malformed()),
                _ => {
                    return Err(Error::invalid(format!(
                        "the URL has the unknown parameter {name:?}; correct or remove it"
                    )));
                }
            }
        }
        let mut config: Config =
            format!("postgres://{address}?{}", passed_on.join("&")).parse().map_err(|_| malformed())?;
        config.ssl_mode(tls.negotiation());
        if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
            config.host("localhost");
        }
        if config.get_application_name().is_none() {
            config.application_name("quaystore");
        }
        if !query.contains("keepalives") {
            config
                .keepalives_idle(Duration::from_secs(30))
                .keepalives_interval(Duration::from_secs(10))
                .keepalives_retries(3);
        }
        Ok(Self { config, tls: tls.connector()?, pooled })
    }

    pub(super) fn connect_timeout(&self) -> Duration {
        self.config.get_connect_timeout().copied().map_or(CONNECT_TIMEOUT, crate::clock::bounded)
    }
}

/// Gives what lies between the scheme and the query, and the query. Providers put a bare `@` in
/// user names and a bare `?` in passwords, so the credentials run to the last `@` before the host.
fn split(url: &str) -> Option<(String, String)> {
    let (_, rest) = url.split_once("://")?;
    let authority = rest.split('/').next()?;
    let host_at = authority.rfind('@').or_else(|| rest.split('?').next()?.rfind('@')).unwrap_or(0);
    let (address, query) = rest.split_at(rest[host_at..].find('?').map_or(rest.len(), |mark| host_at + mark));
    let address = match address.rsplit_once('@') {
        Some((credentials, place)) => format!("{}@{place}", credentials.replace('@', "%40")),
        None => address.to_owned(),
    };
    Some((address, query.trim_start_matches('?').replace('@', "%40")))
}

fn malformed() -> Error {
    Error::invalid(
        "the Postgres URL cannot be read; write postgres://user:password@host:port/database?name=value, \
         with special characters percent-encoded",
    )
}
