//! Making a tokio-postgres connection to the right one of an address's hosts.

use std::{net::IpAddr, sync::Arc, time::Duration};

use futures_util::{
    StreamExt,
    stream::{self, BoxStream},
};
use quaystore_core::postgres::{
    self, Address, AddressOptions, Attempt, ChannelBinding, Host, HostSearch, SessionKind, SslMode,
};
use tokio_postgres::{AsyncMessage, Client, Config, SimpleQueryMessage, config};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::{
    driver::{Hear, listener_was_closed},
    environment::Process,
    tls,
};
use crate::{
    Error, Result,
    backend::executors::postgres::failure,
    runtime::{Options, clock, telemetry},
};

pub(super) struct Server {
    pub(super) address: Address,
    search: HostSearch,
    tls: MakeRustlsConnect,
}

/// A connection whose owner has yet to say who drives it.
pub(super) struct Connected {
    pub(super) client: Client,
    /// Reading these is what drives the connection.
    pub(super) messages: BoxStream<'static, Result<AsyncMessage, tokio_postgres::Error>>,
}

impl Server {
    pub(super) fn at(location: &str, options: &Options) -> Result<Arc<Self>> {
        let given = AddressOptions { roots: options.root_certificate.clone(), pg_environment: options.pg_environment };
        let mut address = Address::read(location, given, &Process)?;
        telemetry::report(address.warnings.drain(..));
        if address.hosts.iter().flat_map(|host| &host.ip).any(|ip| ip.parse::<IpAddr>().is_err()) {
            return Err(Error::invalid("hostaddr must be an IP address; give a name as host"));
        }
        Ok(Arc::new(Self { search: HostSearch::new(&address), tls: tls::connector(&address)?, address }))
    }

    pub(super) async fn find(&self) -> Result<Connected> {
        let mut failures = Vec::new();
        for attempt in self.search.attempts(fastrand::u64(..)) {
            match self.try_host(attempt).await {
                Ok(connected) => {
                    self.search.succeeded(attempt);
                    return Ok(connected);
                }
                Err(error) => failures.push((attempt.host, error)),
            }
        }
        match failures.last() {
            Some((_, only)) if self.address.hosts.len() == 1 => Err(only.clone()),
            _ => Err(postgres::no_host_will_do(failures.iter().map(|(host, error)| (*host, error.to_string())))),
        }
    }

    /// As in libpq, each of a name's IP addresses gets the whole timeout, and is checked for itself.
    async fn try_host(&self, Attempt { host, kind }: Attempt) -> Result<Connected> {
        let host = &self.address.hosts[host];
        let mut outcome = Err(Error::from_postgres(None, "the host's name has no address"));
        for ip in self.in_time(self.look_up(host)).await? {
            outcome = self.in_time(self.try_ip(host, ip, kind)).await;
            if outcome.is_ok() {
                break;
            }
        }
        outcome
    }

    /// Fails unless `work` is done within the connect timeout.
    pub(super) async fn in_time<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let limit_ms = self.address.connect_timeout_ms;
        let limited = tokio::time::timeout(clock::bounded(clock::duration(limit_ms)), work);
        limited.await.unwrap_or_else(|_| Err(postgres::no_session_in_time(limit_ms)))
    }

    /// `None` stands for a Unix socket.
    async fn look_up(&self, host: &Host) -> Result<Vec<Option<IpAddr>>> {
        if host.is_socket() {
            return Ok(vec![None]);
        }
        let found = tokio::net::lookup_host((host.ip.as_deref().unwrap_or(&host.name), host.port)).await;
        let unknown = |cause| Error::from_postgres(None, &format!("error connecting to server: {cause}"));
        let mut ips: Vec<_> = found.map_err(unknown)?.map(|found| Some(found.ip())).collect();
        if self.address.shuffles_hosts {
            fastrand::shuffle(&mut ips);
        }
        Ok(ips)
    }

    async fn try_ip(&self, host: &Host, ip: Option<IpAddr>, kind: SessionKind) -> Result<Connected> {
        let (client, mut connection) = self.config(host, ip).connect(self.tls.clone()).await.map_err(failure)?;
        let messages = stream::poll_fn(move |cx| connection.poll_message(cx)).boxed();
        let mut connected = Connected { client, messages };
        let Some(check) = kind.check() else { return Ok(connected) };
        match connected.ask(check, &|_| {}).await? {
            Some(reason) => Err(postgres::wrong_kind_of_session(&reason)),
            None => Ok(connected),
        }
    }

    fn config(&self, host: &Host, ip: Option<IpAddr>) -> Config {
        let address = &self.address;
        let mut config = Config::new();
        config.host(&host.name).port(host.port).user(&address.user).dbname(&address.dbname);
        config.application_name(&address.application_name).keepalives(address.keepalive.is_some());
        if let Some(ip) = ip {
            config.hostaddr(ip);
        }
        if let Some(password) = &host.password {
            config.password(password);
        }
        if let Some(options) = &address.options {
            config.options(options);
        }
        if let Some(keepalive) = &address.keepalive {
            config.keepalives_idle(Duration::from_secs(keepalive.idle_s.into()));
            config.keepalives_interval(Duration::from_secs(keepalive.interval_s.into()));
            config.keepalives_retries(keepalive.count);
        }
        if let Some(timeout_ms) = address.tcp_user_timeout_ms {
            config.tcp_user_timeout(Duration::from_millis(timeout_ms.into()));
        }
        config.ssl_mode(match address.tls.mode {
            _ if host.is_socket() => config::SslMode::Disable,
            SslMode::Disable => config::SslMode::Disable,
            SslMode::Prefer => config::SslMode::Prefer,
            _ => config::SslMode::Require,
        });
        if address.tls.is_direct {
            config.ssl_negotiation(config::SslNegotiation::Direct);
        }
        config.channel_binding(match address.tls.channel_binding {
            ChannelBinding::Disable => config::ChannelBinding::Disable,
            ChannelBinding::Prefer => config::ChannelBinding::Prefer,
            ChannelBinding::Require => config::ChannelBinding::Require,
        });
        config
    }
}

impl Connected {
    /// Waits for one message. Cancel-safe.
    pub(super) async fn hear_next(&mut self, hear: Hear<'_>) -> Result<()> {
        pass_on(self.messages.next().await, hear)
    }

    /// Runs a statement and gives its first value. It hears the messages that come before the answer.
    pub(super) async fn ask(&mut self, sql: &str, hear: Hear<'_>) -> Result<Option<String>> {
        let mut answer = std::pin::pin!(self.client.simple_query(sql));
        let answer = loop {
            tokio::select! {
                biased;
                message = self.messages.next() => pass_on(message, hear)?,
                answered = &mut answer => break answered.map_err(failure)?,
            }
        };
        Ok(answer.iter().find_map(|message| match message {
            SimpleQueryMessage::Row(row) => row.try_get(0).ok().flatten().map(str::to_owned),
            _ => None,
        }))
    }
}

fn pass_on(message: Option<Result<AsyncMessage, tokio_postgres::Error>>, hear: Hear<'_>) -> Result<()> {
    if let AsyncMessage::Notification(sent) = message.ok_or_else(listener_was_closed)?.map_err(failure)? {
        hear(sent.payload());
    }
    Ok(())
}
