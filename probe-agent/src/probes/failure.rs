//! Passes the cause of a failed readiness probe on to the kubelet. Of an HTTP probe's answer, the kubelet's Event quotes
//! only the status, or the error of a redirect that it followed.

use crate::{
    net::{Dialer, Refused, TimedOut},
    steps::BadStatus,
};
use axum::response::{IntoResponse, Response};
use http::{HeaderValue, StatusCode, header::LOCATION};
use lull_plan::Check;
use std::net::SocketAddr;
use tokio::net::TcpStream;

#[derive(Clone, Debug, PartialEq)]
pub enum ProbeFailure {
    Status(StatusCode),
    /// Nothing listens at the address of this URL, which is the probe's own.
    Refused {
        address: SocketAddr,
        url: HeaderValue,
    },
}

impl ProbeFailure {
    pub fn new(error: &anyhow::Error, check: &Check, dialer: &Dialer) -> Self {
        if let Some(BadStatus(status)) = error.downcast_ref() {
            return Self::Status(*status);
        }
        if error.is::<TimedOut>() {
            return Self::Status(StatusCode::GATEWAY_TIMEOUT);
        }
        let refused = if error.is::<Refused>() { Self::refused(check, dialer) } else { None };
        refused.unwrap_or(Self::Status(StatusCode::BAD_GATEWAY))
    }

    fn refused(check: &Check, dialer: &Dialer) -> Option<Self> {
        // A redirect to another host would pass for a success.
        let port = check.address().filter(|address| address.host.is_none())?.port;
        let address = SocketAddr::new(dialer.pod_ip, port);
        let url = match check {
            Check::HttpGet(get) => {
                let scheme = if get.tls { "https" } else { "http" };
                // A query may hold what should not be shown.
                let path = get.path.split('?').next().unwrap_or_default().trim_start_matches('/');
                format!("{scheme}://{address}/{path}")
            }
            Check::TcpSocket(_) | Check::Grpc(_) | Check::Exec(_) | Check::Metric(_) => format!("http://{address}/"),
        };
        Some(Self::Refused { address, url: url.parse().ok()? })
    }

    /// `kubelet_asked_at` is the address that the probe was sent to, if the kubelet itself sent it. Any other prober
    /// might take a redirect for a success, and so would the kubelet if it led to another host.
    pub async fn answer(self, kubelet_asked_at: Option<SocketAddr>) -> Response {
        match self {
            Self::Status(status) if status.is_client_error() || status.is_server_error() => status.into_response(),
            // The port is tried once more, since the kubelet must meet the same refusal.
            Self::Refused { address, url }
                if kubelet_asked_at.is_some_and(|asked| asked.ip() == address.ip()) && is_refused(address).await =>
            {
                (StatusCode::FOUND, [(LOCATION, url)]).into_response()
            }
            Self::Status(_) | Self::Refused { .. } => StatusCode::BAD_GATEWAY.into_response(),
        }
    }
}

async fn is_refused(address: SocketAddr) -> bool {
    TcpStream::connect(address).await.is_err_and(|error| error.kind() == std::io::ErrorKind::ConnectionRefused)
}

#[cfg(test)]
mod tests {
    use super::*;
    use lull_plan::{Address, Http};

    #[tokio::test]
    async fn only_the_kubelet_is_sent_on_and_only_to_a_port_of_the_same_host_that_is_still_closed() {
        let dialer = Dialer { pod_ip: [127, 0, 0, 1].into(), own: Default::default() };
        let socket = tokio::net::TcpSocket::new_v4().unwrap();
        socket.bind((dialer.pod_ip, 0).into()).unwrap();
        let port = socket.local_addr().unwrap().port();
        let address = Address { host: None, port };
        let error = dialer.connect(&address).await.map(drop).unwrap_err();
        let check = Check::HttpGet(Http { address, path: "/ready?token=a".into(), ..Http::default() });
        let answer = async |asked_at: Option<&str>| {
            ProbeFailure::new(&error, &check, &dialer).answer(asked_at.map(|at| at.parse().unwrap())).await
        };

        let redirect = answer(Some("127.0.0.1:5855")).await;
        assert_eq!(redirect.headers()[LOCATION], format!("http://127.0.0.1:{port}/ready"));
        assert_eq!(answer(None).await.status(), 502);
        assert_eq!(answer(Some("127.0.0.2:5855")).await.status(), 502);
        let _listener = socket.listen(1).unwrap();
        assert_eq!(answer(Some("127.0.0.1:5855")).await.status(), 502);
    }
}
