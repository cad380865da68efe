//! `dashboard`: serving the dashboard on a database.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use clap::Args;
use quaystore::axum;
use tokio::net::TcpListener;

use crate::{
    database::Database,
    failure::{Exit, Failure, Result},
    output,
    signals::StopRequests,
};

/// The arguments of `dashboard`.
#[derive(Args)]
pub struct Dashboard {
    /// The port to listen on [default: a free one]
    #[arg(long)]
    port: Option<u16>,
    /// The IP address to listen on
    #[arg(long, default_value_t = Ipv4Addr::LOCALHOST.into(), value_name = "ADDRESS")]
    listen: IpAddr,
    /// A host name to answer to, beside localhost; it may be repeated
    #[arg(long, value_name = "NAME")]
    allow_host: Vec<String>,
    /// Refuse every change
    #[arg(long)]
    read_only: bool,
}

fn failed(what: &str, cause: impl std::fmt::Display) -> Failure {
    Failure::new(Exit::Failed, format!("cannot {what}: {cause}"))
}

fn new_token() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|cause| failed("make a token", cause))?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}

impl Dashboard {
    /// Runs the command, until it is asked to stop.
    pub async fn run(self, database: &Database) -> Result {
        let token = new_token()?;
        let dashboard =
            quaystore::Dashboard::for_command(database.builder(), database.location()?, token.clone(), self.allow_host);
        let router = dashboard.await?.read_only(self.read_only).router()?;

        let wanted = SocketAddr::new(self.listen, self.port.unwrap_or(0));
        let listener =
            TcpListener::bind(wanted).await.map_err(|cause| failed(&format!("listen on {wanted}"), cause))?;
        let address = listener.local_addr().map_err(|cause| failed("listen", cause))?;
        let host =
            if address.ip().is_unspecified() { format!("localhost:{}", address.port()) } else { address.to_string() };
        let mut stop = StopRequests::catch()?;
        output::print(&format!("http://{host}/?token={token}"))?;
        tokio::select! {
            served = axum::serve(listener, router) => served.map_err(|cause| failed("serve", cause)),
            () = stop.next() => Ok(()),
        }
    }
}
