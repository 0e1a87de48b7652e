//! TLS as a client.

use anyhow::Context;
use rustls::{
    ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
};
use std::sync::Arc;
use tokio::net::TcpStream;
use tokio_rustls::{TlsConnector, client::TlsStream};

#[derive(Clone)]
pub enum Trust {
    /// Any certificate is accepted, as by the kubelet's probes.
    Anyone,
    Verified(Pem),
}

#[derive(Clone, Default)]
pub struct Pem {
    /// The roots to trust. `None` stands for the public ones.
    pub ca: Option<String>,
    /// The agent's own certificate and its key.
    pub identity: Option<(String, String)>,
}

/// The server may choose one of the application `protocols`.
pub async fn connect(
    protocols: &[&[u8]],
    trust: &Trust,
    host: &str,
    stream: TcpStream,
) -> anyhow::Result<TlsStream<TcpStream>> {
    let provider = rustls::crypto::aws_lc_rs::default_provider();
    let schemes = provider.signature_verification_algorithms.supported_schemes();
    let config = ClientConfig::builder_with_provider(provider.into()).with_safe_default_protocol_versions()?;
    let mut config = match trust {
        Trust::Anyone => {
            config.dangerous().with_custom_certificate_verifier(Arc::new(AnyCertificate(schemes))).with_no_client_auth()
        }
        Trust::Verified(Pem { ca, identity }) => {
            let config = config.with_root_certificates(roots(ca.as_deref())?);
            match identity {
                Some((certificate, key)) => {
                    // The parser's own error is dropped, because it could quote the key.
                    let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).ok().context("tls.key is no PEM key")?;
                    config.with_client_auth_cert(certificates(certificate, "tls.certificate")?, key)?
                }
                None => config.with_no_client_auth(),
            }
        }
    };
    config.alpn_protocols = protocols.iter().map(|protocol| protocol.to_vec()).collect();
    let server_name = ServerName::try_from(host.to_owned())?;
    Ok(TlsConnector::from(Arc::new(config)).connect(server_name, stream).await?)
}

fn roots(ca: Option<&str>) -> anyhow::Result<RootCertStore> {
    let Some(ca) = ca else { return Ok(webpki_roots::TLS_SERVER_ROOTS.iter().cloned().collect()) };
    let mut roots = RootCertStore::empty();
    for certificate in certificates(ca, "tls.ca")? {
        roots.add(certificate)?;
    }
    Ok(roots)
}

fn certificates(pem: &str, field: &str) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let read: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem.as_bytes()).collect();
    match read {
        Ok(certificates) if !certificates.is_empty() => Ok(certificates),
        _ => anyhow::bail!("{field} holds no PEM certificate"),
    }
}

#[derive(Debug)]
struct AnyCertificate(Vec<SignatureScheme>);

impl ServerCertVerifier for AnyCertificate {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.clone()
    }
}
