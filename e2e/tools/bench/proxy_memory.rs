//! The proxy's memory, with connections that are idle or stalled. A container's limit counts its sockets' buffers too.

use crate::{
    loopback::{self, BACKEND, HTTP2_BACKEND},
    target::Target,
};
use anyhow::ensure;
use lull_framing::http2::frame;
use std::time::Duration;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpSocket, TcpStream},
    task::JoinSet,
    time::{sleep, timeout},
};

const PROXY: u16 = 18081;
const LIMIT_MIB: f64 = 256.0;
/// Between connections, so that they open at about 4,000 a second.
const BATCH: (usize, Duration) = (40, Duration::from_millis(10));
const SETTLING: Duration = Duration::from_secs(8);
/// The bound on memory is for this many stalled clients.
const STALLED_CLIENTS: usize = 10_000;
/// A limit of 20,000 files allows this many clients. With fewer, a figure within the bound would prove nothing.
const MIN_STALLED_CLIENTS: f64 = 9_700.0;
const OTHER_FILES: usize = 600;
const STREAMS_PER_CONNECTION: u32 = 250;
/// The benchmark's own sockets must not use up what Linux allows all of TCP.
const OWN_BUFFER: u32 = 8 * 1024;
const GET: &[u8] = b"GET / HTTP/1.1\r\nHost: app\r\n\r\n";
static FILLER: [u8; 1 << 16] = [b'x'; 1 << 16];

pub async fn measure() -> anyhow::Result<Vec<Target>> {
    let dir = tempfile::tempdir()?;
    std::fs::write(dir.path().join("large"), vec![b'x'; 1_000_000])?;
    std::fs::write(dir.path().join("medium"), vec![b'x'; 80_000])?;
    let dir = dir.path().display().to_string();
    let mut targets = Vec::new();
    let backend = loopback::nginx(0, &dir, "backend.conf", BACKEND).await?;
    for count in [1_000, 10_000] {
        let each = idle_kibibytes(&dir, count).await?;
        targets.push(Target::at_most(format!("Proxy: KiB for each of {count} idle connections"), each, 20.0));
    }
    for (connections, most) in [(10, 160.0), (100, LIMIT_MIB)] {
        let what = format!("{} stalled HTTP/2 streams", connections * STREAMS_PER_CONNECTION as usize);
        targets.push(measure_stalled_clients(&dir, &what, HTTP2_BACKEND, connections, &http2_requests(), most).await?);
    }
    // Each client takes two of the proxy's files, and two of the benchmark's.
    let count = STALLED_CLIENTS.min((rlimit::Resource::NOFILE.get_soft()? as usize).saturating_sub(OTHER_FILES) / 2);
    targets.push(Target::at_least(
        "Proxy: stalled clients that the limit on files allows",
        count as f64,
        MIN_STALLED_CLIENTS,
    ));
    // Such an answer fits in the kernel's buffers, so the proxy is done with it long before its client is.
    let last_request = b"GET /medium HTTP/1.1\r\nHost: app\r\nConnection: close\r\n\r\n";
    let what = format!("{count} unread last answers");
    targets.push(measure_stalled_clients(&dir, &what, BACKEND, count, last_request, LIMIT_MIB).await?);
    drop(backend);

    let upload = [b"PUT /large HTTP/1.1\r\nContent-Length: 100000000\r\n\r\n", &[b'x'; 1_000_000][..]].concat();
    let unfinished_head = [b"GET / HTTP/1.1\r\nA: ", &FILLER[..60_000]].concat();
    for (what, sent) in
        [("downloads", &b"GET /large HTTP/1.1\r\n\r\n"[..]), ("uploads", &upload), ("large heads", &unfinished_head)]
    {
        let _app = start_stalling_app().await?;
        targets.push(
            measure_stalled_clients(&dir, &format!("{count} stalled {what}"), BACKEND, count, sent, LIMIT_MIB).await?,
        );
    }
    Ok(targets)
}

/// Each client sends these bytes as far as it can, and reads nothing.
async fn measure_stalled_clients(
    dir: &str,
    what: &str,
    app_port: u16,
    count: usize,
    sent: &[u8],
    most: f64,
) -> anyhow::Result<Target> {
    eprintln!("proxy-memory: {what}");
    let agent = loopback::agent_with(dir, vec![loopback::proxied(app_port, PROXY)]).await?;
    let sent = std::sync::Arc::<[u8]>::from(sent);
    let mut clients = JoinSet::new();
    for number in 0..count {
        let (mut client, sent) = (small_socket()?.connect(([127, 0, 0, 1], PROXY).into()).await?, sent.clone());
        clients.spawn(async move {
            client.write_all(&sent).await?;
            std::future::pending::<std::io::Result<()>>().await
        });
        if number % BATCH.0 == 0 {
            sleep(BATCH.1).await;
        }
    }
    sleep(SETTLING).await;
    ensure!(clients.try_join_next().is_none(), "a client was cut off");
    let (resident, buffers) = (agent.peak_mebibytes()?, socket_mebibytes(app_port).await?);
    ensure!(buffers > 0.0, "ss showed no memory for the proxy's sockets");
    timeout(Duration::from_secs(5), serve_bystander(app_port)).await??;
    let what = format!("Proxy: MiB with {what} ({resident:.0} resident, {buffers:.0} in sockets)");
    Ok(Target::at_most(what, resident + buffers, most))
}

async fn serve_bystander(app_port: u16) -> anyhow::Result<()> {
    if app_port == HTTP2_BACKEND {
        loopback::h2load(loopback::local(PROXY), 1).await.map(drop)
    } else {
        open_with_one_request().await.map(drop)
    }
}

/// What the kernel has charged for the buffers of the proxy's sockets.
async fn socket_mebibytes(app_port: u16) -> anyhow::Result<f64> {
    let filter = format!("sport = :{PROXY} or dport = :{app_port}");
    let listing = lull_e2e::cluster::run(&["ss", "-tmnH", &filter], "").await?.stdout;
    let fields = listing.split(['(', ',']);
    let charged = fields.filter_map(|field| field.strip_prefix(['r', 'w', 'f'])?.parse::<f64>().ok());
    Ok(charged.sum::<f64>() / f64::from(1 << 20))
}

/// Requests for the large file, with windows that never hold the app back.
fn http2_requests() -> Vec<u8> {
    const SETTINGS: u8 = 4;
    const WINDOW_UPDATE: u8 = 8;
    let mut bytes = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n".to_vec();
    bytes.extend(frame::encode(SETTINGS, 0, 0, b"\0\x04\x40\0\0\0"));
    bytes.extend(frame::encode(SETTINGS, frame::ACK, 0, b""));
    bytes.extend(frame::encode(WINDOW_UPDATE, 0, 0, b"\x40\0\0\0"));
    for stream in (1..2 * STREAMS_PER_CONNECTION).step_by(2) {
        let flags = frame::END_HEADERS | frame::END_STREAM;
        bytes.extend(frame::encode(frame::HEADERS, flags, stream, b"\x82\x86\x04\x06/large\x01\x01a"));
    }
    bytes
}

fn small_socket() -> std::io::Result<TcpSocket> {
    let socket = TcpSocket::new_v4()?;
    socket.set_recv_buffer_size(OWN_BUFFER)?;
    socket.set_send_buffer_size(OWN_BUFFER)?;
    Ok(socket)
}

/// The app reads no body, and its large answer has no end. It stops when the caller drops the set.
async fn start_stalling_app() -> anyhow::Result<JoinSet<std::io::Result<()>>> {
    let answer = async |mut stream: TcpStream| {
        let mut start = [0; 6];
        stream.read_exact(&mut start).await?;
        match &start {
            b"GET / " => stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n").await?,
            b"GET /l" => {
                stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 100000000\r\n\r\n").await?;
                while stream.write_all(&FILLER).await.is_ok() {}
            }
            _ => {}
        }
        sleep(Duration::from_secs(30)).await;
        std::io::Result::Ok(())
    };
    let socket = small_socket()?;
    socket.set_reuseaddr(true)?;
    lull_e2e::until("the port to be free", async || Ok(socket.bind(([127, 0, 0, 1], BACKEND).into()).ok())).await?;
    let listener = socket.listen(4096)?;
    let mut app = JoinSet::new();
    app.spawn(async move {
        let mut connections = JoinSet::new();
        loop {
            connections.spawn(answer(listener.accept().await?.0));
        }
    });
    Ok(app)
}

async fn open_with_one_request() -> anyhow::Result<TcpStream> {
    let mut stream = TcpStream::connect(("127.0.0.1", PROXY)).await?;
    let mut answer = [0; 512];
    stream.write_all(GET).await?;
    ensure!(stream.read(&mut answer).await? > 0 && answer.starts_with(b"HTTP/1.1 200"), "a request failed");
    Ok(stream)
}

/// Returns the proxy's KiB for each idle connection that has had one request.
/// The peak counts, since that is what a limit meets.
async fn idle_kibibytes(dir: &str, count: usize) -> anyhow::Result<f64> {
    let agent = loopback::agent(dir, Some(PROXY)).await?;
    let mut open = vec![open_with_one_request().await?];
    let before = agent.peak_mebibytes()?;
    for _ in 0..count / BATCH.0 {
        open.extend(futures::future::try_join_all((0..BATCH.0).map(|_| open_with_one_request())).await?);
        sleep(BATCH.1).await;
    }
    sleep(Duration::from_secs(5)).await;
    let is_open = |stream: &TcpStream| {
        stream.try_read(&mut [0]).is_err_and(|error| error.kind() == std::io::ErrorKind::WouldBlock)
    };
    ensure!(open.iter().all(is_open), "an idle connection was closed");
    Ok((agent.peak_mebibytes()? - before) * 1024.0 / count as f64)
}
