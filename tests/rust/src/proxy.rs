//! A TCP proxy on loopback, before the tests' own Postgres, that can misbehave and count.

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    task::JoinSet,
};

#[derive(Default)]
pub struct Switches {
    /// New connections are closed at once.
    pub refuses: AtomicBool,
    pub refused: AtomicU64,
    /// Raising this makes the connections so far swallow everything, and stay open.
    pub silences: AtomicU64,
    /// The next connection to send a rollback, without TLS, goes silent. That resets the switch.
    pub swallows_rollback: AtomicBool,
    /// How often a client has spoken after its server did.
    pub round_trips: AtomicU64,
}

pub struct Proxy {
    pub url: String,
    pub switches: Arc<Switches>,
    _task: JoinSet<()>,
}

impl Proxy {
    pub async fn before(url: &str) -> Self {
        let upstream = url.rsplit_once('@').unwrap().1.split('/').next().unwrap().to_owned();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = url.replace(&upstream, &listener.local_addr().unwrap().to_string());
        let (switches, mut task) = (Arc::<Switches>::default(), JoinSet::new());
        let shared = switches.clone();
        task.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                if shared.refuses.load(SeqCst) {
                    shared.refused.fetch_add(1, SeqCst);
                } else {
                    connections.spawn(relay(client, upstream.clone(), shared.clone()));
                }
            }
        });
        Self { url, switches, _task: task }
    }
}

async fn relay(mut client: TcpStream, upstream: String, switches: Arc<Switches>) -> std::io::Result<()> {
    let (mut server, born) = (TcpStream::connect(upstream).await?, switches.silences.load(SeqCst));
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    let (mut up, mut down, mut server_spoke) = (vec![0; 1 << 16], vec![0; 1 << 16], true);
    loop {
        let (count, is_up) = tokio::select! {
            count = client.read(&mut up) => (count?, true),
            count = server.read(&mut down) => (count?, false),
        };
        let is_rollback = is_up && up[..count].ends_with(b"ROLLBACK\0");
        if switches.silences.load(SeqCst) != born || (is_rollback && switches.swallows_rollback.swap(false, SeqCst)) {
            std::future::pending::<()>().await;
        }
        if count == 0 {
            return Ok(());
        }
        if std::mem::replace(&mut server_spoke, !is_up) && is_up {
            switches.round_trips.fetch_add(1, SeqCst);
        }
        if is_up { server.write_all(&up[..count]).await? } else { client.write_all(&down[..count]).await? }
    }
}
