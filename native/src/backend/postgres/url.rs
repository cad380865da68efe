//! A URL as tokio-postgres's configuration.

use std::time::Duration;

use quaystore_core::postgres::{CONNECT_TIMEOUT_MS, Roots, Url};
use tokio_postgres::Config;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::tls;
use crate::{Result, runtime::Options};

const CONNECT_TIMEOUT: Duration = Duration::from_millis(CONNECT_TIMEOUT_MS.unsigned_abs());

#[derive(Clone)]
pub(super) struct Server {
    pub(super) config: Config,
    pub(super) tls: MakeRustlsConnect,
    /// Whether the URL says that it leads to a transaction pooler.
    pub(super) behind_pooler: bool,
}

impl Server {
    pub(super) fn parse(url: &str, options: &Options) -> Result<Self> {
        let url = Url::parse(url, options.root_certificate.clone().map(Roots::Pem))?;
        let mut config: Config = url.for_driver().parse().map_err(|_| Url::malformed())?;
        config.ssl_mode(tls::negotiation(url.tls.mode));
        if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
            config.host("localhost");
        }
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(CONNECT_TIMEOUT);
        }
        if config.get_application_name().is_none() {
            config.application_name("quaystore");
        }
        if !url.mentions("keepalives") {
            config
                .keepalives_idle(Duration::from_secs(30))
                .keepalives_interval(Duration::from_secs(10))
                .keepalives_retries(3);
        }
        Ok(Self { config, tls: tls::connector(&url.tls)?, behind_pooler: url.behind_pooler })
    }

    /// The limit on a whole attempt. The driver's own is for each host, and covers only reaching it.
    pub(super) fn connect_timeout(&self) -> Duration {
        let hosts = self.config.get_hosts().len().max(self.config.get_hostaddrs().len());
        let each = self.config.get_connect_timeout().copied().unwrap_or(CONNECT_TIMEOUT);
        crate::runtime::clock::bounded(each.saturating_mul(u32::try_from(hosts).unwrap_or(u32::MAX).max(1)))
    }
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
