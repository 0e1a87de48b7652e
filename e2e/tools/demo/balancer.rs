//! A small TCP balancer on loopback. Like HAProxy it learns of a stop from its next health check.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional},
    net::{TcpListener, TcpStream},
};

const CHECK_PERIOD: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Backend {
    pub port: u16,
    pub health: (u16, &'static str),
    pub up: Arc<AtomicBool>,
}

pub async fn balance(listener: TcpListener, backends: Vec<Backend>) -> std::io::Result<()> {
    let check = async {
        loop {
            tokio::time::sleep(CHECK_PERIOD).await;
            for backend in &backends {
                backend.up.store(is_healthy(backend.health).await.unwrap_or(false), Relaxed);
            }
        }
    };
    let pass = async {
        loop {
            let (mut client, _) = listener.accept().await?;
            let up: Vec<u16> =
                backends.iter().filter(|backend| backend.up.load(Relaxed)).map(|backend| backend.port).collect();
            if let Some(port) = fastrand::choice(up) {
                tokio::spawn(async move {
                    copy_bidirectional(&mut client, &mut TcpStream::connect(("127.0.0.1", port)).await?).await
                });
            }
        }
    };
    tokio::select! {
        ended = pass => ended,
        () = check => Ok(()),
    }
}

async fn is_healthy((port, path): (u16, &str)) -> std::io::Result<bool> {
    let mut stream = TcpStream::connect(("127.0.0.1", port)).await?;
    let mut answer = String::new();
    stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).await?;
    stream.read_to_string(&mut answer).await?;
    Ok(answer.split(' ').nth(1) == Some("200"))
}
