//! Connection URLs, as libpq reads them and as hosting providers hand them out.
//!
//! No error here quotes any part of a URL but a parameter's name. In a malformed one, any other
//! part could be the password.

use std::{path::PathBuf, time::Duration};

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::tls::{self, Roots, TlsOptions};
use crate::{Error, Result, runtime::Options};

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
    pub(super) behind_pooler: bool,
}

impl Server {
    pub(super) fn parse(url: &str, options: &Options) -> Result<Self> {
        let (address, query) = split(url.trim()).ok_or_else(malformed)?;
        let roots = options.root_certificate.clone().map(Roots::Pem);
        let mut tls = TlsOptions { roots, ..TlsOptions::default() };
        let mut behind_pooler = false;
        let mut passed_on = Vec::new();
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
                "pgbouncer" => behind_pooler = value == "true",
                "keepalives_count" => passed_on.push(pair.replacen("count", "retries", 1)),
                _ if PASSED_ON.contains(&name) => passed_on.push(pair.to_owned()),
                _ if FOR_OTHERS.contains(&name) => {}
                // After an unescaped `&` or `?` in a password, this name is part of it.
                _ if query.contains("password=") || query.contains("%40") => return Err(malformed()),
                _ => {
                    return Err(Error::invalid(format!(
                        "the URL has the unknown parameter {name:?}; correct or remove it"
                    )));
                }
            }
        }
        let address = overridden(address, &mut passed_on);
        let mut config: Config =
            format!("postgres://{address}?{}", passed_on.join("&")).parse().map_err(|_| malformed())?;
        config.ssl_mode(tls.negotiation());
        if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
            config.host("localhost");
        }
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(CONNECT_TIMEOUT);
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
        Ok(Self { config, tls: tls.connector()?, behind_pooler })
    }

    /// The limit on a whole attempt. The driver's own is for each host, and covers only reaching it.
    pub(super) fn connect_timeout(&self) -> Duration {
        let hosts = self.config.get_hosts().len().max(self.config.get_hostaddrs().len());
        let each = self.config.get_connect_timeout().copied().unwrap_or(CONNECT_TIMEOUT);
        crate::runtime::clock::bounded(each.saturating_mul(u32::try_from(hosts).unwrap_or(u32::MAX).max(1)))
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

/// For libpq the parameters `host` and `port` replace the address's own, where the driver would add them to it.
/// So if there is either, both become parameters.
fn overridden(address: String, parameters: &mut Vec<String>) -> String {
    let is_given = ["host=", "port="].map(|name| parameters.iter().any(|pair| pair.starts_with(name)));
    let (credentials, rest) = address.split_at(address.rfind('@').map_or(0, |at| at + 1));
    let (place, database) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    if !is_given.contains(&true) || place.contains(',') {
        return address;
    }
    let (host, port) = place.rsplit_once(':').filter(|(_, port)| !port.contains(']')).unwrap_or((place, ""));
    for ((name, own), is_given) in [("host", host.trim_matches(['[', ']'])), ("port", port)].into_iter().zip(is_given) {
        parameters.extend((!is_given && !own.is_empty()).then(|| format!("{name}={own}")));
    }
    format!("{credentials}{database}")
}

fn malformed() -> Error {
    Error::invalid(
        "the Postgres URL cannot be read; write postgres://user:password@host:port/database?name=value, \
         with special characters percent-encoded",
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parameters_replace_the_host_and_port_of_the_address() {
        for (url, host, ports) in [
            ("postgres://u:p@localhost:5433/db?host=/run/pg", r#"[Unix("/run/pg")]"#, &[5433][..]),
            ("postgres://u:p@h/db?port=6432&keepalives_count=2", r#"[Tcp("h")]"#, &[6432]),
            ("postgres://[::1]/db?port=1", r#"[Tcp("::1")]"#, &[1]),
            ("postgres://a,b:2/db", r#"[Tcp("a"), Tcp("b")]"#, &[5432, 2]),
        ] {
            let server = Server::parse(url, &Options::default()).unwrap();
            let config = &server.config;
            assert_eq!((&*format!("{:?}", config.get_hosts()), config.get_ports()), (host, ports));
            assert_eq!((config.get_dbname(), config.get_connect_timeout()), (Some("db"), Some(&CONNECT_TIMEOUT)));
            assert_eq!(server.connect_timeout(), CONNECT_TIMEOUT * ports.len() as u32);
        }
    }

    /// Parsing opens no connection, so any host may turn up.
    #[test]
    fn no_url_panics_or_shows_its_password() {
        let pieces = ["@", ":", "/", "?", "&", "=", "%", "%00", "%ff", "[", "]", ",", "#", " ", "é", "a", "99999"];
        let shapes = [
            "postgres://user:~SECRET~@~host:5432/db",
            "postgres://~user:SECRET@host~/db?sslmode=~",
            "postgres://host/db?password=~SECRET~&connect_timeout=1~",
            "postgres://host/db?user=me&password=a~SECRET=~",
        ];
        let mut rng = fastrand::Rng::with_seed(1);
        let mut taken = 0;
        for shape in shapes.repeat(1_500) {
            let mut noise = || (0..rng.u8(..3)).filter_map(|_| rng.choice(pieces)).collect::<String>();
            let url: String = shape.chars().map(|c| if c == '~' { noise() } else { c.to_string() }).collect();
            match Server::parse(&url, &Options::default()) {
                Ok(_) => taken += 1,
                Err(error) => assert!(!format!("{error:?}").contains("SECRET"), "{url} gave {error:?}"),
            }
        }
        assert!((500..5_500).contains(&taken), "{taken} were taken, so one side is hardly tested");
    }
}
