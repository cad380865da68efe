//! Connection URLs, as libpq reads them and as hosting providers hand them out.
//!
//! No error here quotes any part of a URL but a parameter's name. In a malformed one, any other
//! part could be the password.

use std::{collections::BTreeMap, str::FromStr};

use percent_encoding::percent_decode_str;

use crate::{Error, Result};

/// How long reaching a server may take, unless the URL says.
pub const CONNECT_TIMEOUT_MS: i64 = 10_000;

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

/// Parameters that are left to the driver.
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

/// What a URL says. It has no `Debug`, since it holds the password.
pub struct Url {
    /// What lies between the scheme and the query.
    address: String,
    /// The driver's parameters as `name=value`, still percent-encoded.
    parameters: Vec<String>,
    /// How to encrypt, and whom to trust.
    pub tls: TlsOptions,
    /// Whether it says that it leads to a transaction pooler.
    pub behind_pooler: bool,
}

impl Url {
    /// `roots` stands for `sslrootcert`, and wins over it.
    pub fn parse(url: &str, roots: Option<Roots>) -> Result<Self> {
        let (address, query) = split(url.trim()).ok_or_else(Self::malformed)?;
        let mut tls = TlsOptions { roots, ..TlsOptions::default() };
        let mut behind_pooler = false;
        let mut parameters = Vec::new();
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) = pair.split_once('=').ok_or_else(Self::malformed)?;
            let value = decoded(value)?;
            match name {
                "sslmode" => tls.mode = value.parse()?,
                "ssl" if value == "true" => tls.mode = tls.mode.max(SslMode::Require),
                "sslrootcert" if value == "system" => drop(tls.roots.get_or_insert(Roots::System)),
                "sslrootcert" => drop(tls.roots.get_or_insert(Roots::File(value))),
                "sslcert" => tls.certificate = Some(value),
                "sslkey" => tls.key = Some(value),
                "pgbouncer" => behind_pooler = value == "true",
                "keepalives_count" => parameters.push(pair.replacen("count", "retries", 1)),
                _ if PASSED_ON.contains(&name) => parameters.push(pair.to_owned()),
                _ if FOR_OTHERS.contains(&name) => {}
                // After an unescaped `&` or `?` in a password, this name is part of it.
                _ if query.contains("password=") || query.contains("%40") => return Err(Self::malformed()),
                _ => {
                    let message = format!("the URL has the unknown parameter {name:?}; correct or remove it");
                    return Err(Error::invalid(message));
                }
            }
        }
        if tls.certificate.is_some() != tls.key.is_some() {
            return Err(Error::invalid("sslcert and sslkey go together; give both"));
        }
        tls.mode = tls.effective_mode();
        Ok(Self { address: overridden(address, &mut parameters), parameters, tls, behind_pooler })
    }

    /// The URL with only what is left to the driver.
    pub fn for_driver(&self) -> String {
        format!("postgres://{}?{}", self.address, self.parameters.join("&"))
    }

    /// The same by libpq's names, decoded, for a driver that would read a URL in its own way.
    pub fn settings(&self) -> Result<BTreeMap<&str, String>> {
        let (credentials, rest) = self.address.rsplit_once('@').unwrap_or(("", &self.address));
        let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
        let (place, dbname) = rest.split_once('/').unwrap_or((rest, ""));
        let (host, port) = host_and_port(place);
        let of_address = [("user", user), ("password", password), ("host", host), ("port", port), ("dbname", dbname)];
        let given = of_address.into_iter().chain(self.parameters.iter().filter_map(|pair| pair.split_once('=')));
        let mut settings = BTreeMap::new();
        for (name, value) in given.filter(|(_, value)| !value.is_empty()) {
            let is_number = matches!(name, "port" | "connect_timeout" | "keepalives" | "keepalives_idle");
            if is_number && value.parse::<u16>().is_err() {
                return Err(Self::malformed());
            }
            settings.insert(name, decoded(value)?);
        }
        Ok(settings)
    }

    /// Whether it has a parameter whose name starts with `prefix`.
    pub fn mentions(&self, prefix: &str) -> bool {
        self.parameters.iter().any(|pair| pair.starts_with(prefix))
    }

    /// The error for a URL that cannot be read.
    pub fn malformed() -> Error {
        Error::invalid(
            "the Postgres URL cannot be read; write postgres://user:password@host:port/database?name=value, \
             with special characters percent-encoded",
        )
    }
}

fn decoded(text: &str) -> Result<String> {
    Ok(percent_decode_str(text).decode_utf8().map_err(|_| Url::malformed())?.into_owned())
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

/// For libpq the parameters `host` and `port` replace the address's own, where the driver would add them to it.
/// So if there is either, both become parameters.
fn overridden(address: String, parameters: &mut Vec<String>) -> String {
    let is_given = ["host=", "port="].map(|name| parameters.iter().any(|pair| pair.starts_with(name)));
    let (credentials, rest) = address.split_at(address.rfind('@').map_or(0, |at| at + 1));
    let (place, database) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    if !is_given.contains(&true) || place.contains(',') {
        return address;
    }
    let (host, port) = host_and_port(place);
    for ((name, own), is_given) in [("host", host), ("port", port)].into_iter().zip(is_given) {
        parameters.extend((!is_given && !own.is_empty()).then(|| format!("{name}={own}")));
    }
    format!("{credentials}{database}")
}

fn host_and_port(place: &str) -> (&str, &str) {
    let (host, port) = place.rsplit_once(':').filter(|(_, port)| !port.contains(']')).unwrap_or((place, ""));
    (host.trim_matches(['[', ']']), port)
}

/// libpq's `sslmode`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum SslMode {
    /// No TLS.
    Disable,
    /// TLS if the server has it, with nothing checked.
    #[default]
    Prefer,
    /// TLS, with nothing checked.
    Require,
    /// The certificate must be signed by a trusted root.
    VerifyCa,
    /// It must be for the host's name too.
    VerifyFull,
}

impl FromStr for SslMode {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "disable" => Ok(Self::Disable),
            "allow" | "prefer" => Ok(Self::Prefer),
            "require" | "no-verify" => Ok(Self::Require),
            "verify-ca" => Ok(Self::VerifyCa),
            "verify-full" => Ok(Self::VerifyFull),
            _ => Err(Error::invalid("sslmode must be disable, prefer, require, verify-ca or verify-full")),
        }
    }
}

/// Whose signatures to trust.
pub enum Roots {
    /// Those that the host trusts.
    System,
    /// Those in a PEM file.
    File(String),
    /// Those in this PEM.
    Pem(Vec<u8>),
}

/// What a URL says of TLS.
#[derive(Default)]
pub struct TlsOptions {
    /// What is to be checked.
    pub mode: SslMode,
    /// By default, the host's.
    pub roots: Option<Roots>,
    /// The file of the client's own certificate.
    pub certificate: Option<String>,
    /// The file of its key.
    pub key: Option<String>,
}

impl TlsOptions {
    /// Naming a root asks for it to be checked. A public root signs for anyone, so there the host's
    /// name is checked too.
    fn effective_mode(&self) -> SslMode {
        match (&self.roots, self.mode) {
            (None, SslMode::VerifyCa) => SslMode::VerifyFull,
            (None, mode) | (_, mode @ SslMode::Disable) => mode,
            (Some(Roots::System), _) => SslMode::VerifyFull,
            (Some(_), mode) => mode.max(SslMode::VerifyCa),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_systems_roots_are_never_trusted_without_the_hosts_name() {
        for roots in [None, Some(Roots::System)] {
            assert_eq!(Url::parse("postgres://h?sslmode=verify-ca", roots).unwrap().tls.mode, SslMode::VerifyFull);
        }
    }

    #[test]
    fn settings_are_decoded_and_parameters_win() {
        let url = Url::parse("postgres://me@corp:p%2F?w@[::1]:5433/my%20db?port=1&user=you", None).unwrap();
        assert_eq!(
            format!("{:?}", url.settings().unwrap()),
            r#"{"dbname": "my db", "host": "::1", "password": "p/?w", "port": "1", "user": "you"}"#
        );
    }
}
