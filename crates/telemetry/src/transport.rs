//! How a signal reaches its collector, by the `OTEL_EXPORTER_OTLP_*` variables.

use std::time::Duration;

use opentelemetry_http::{Bytes, HttpClient, HttpError, Request, Response};
use tonic::transport::{Certificate, ClientTlsConfig, Identity};

pub type ExportError = Box<dyn std::error::Error + Send + Sync>;

const DEFAULT_TIMEOUT_MILLISECONDS: u64 = 10_000;

pub fn variable(name: &str) -> Option<String> {
    std::env::var(format!("OTEL_{name}")).ok().filter(|value| !value.is_empty())
}

pub enum Protocol {
    /// With TLS, or without.
    Grpc(Option<Box<ClientTlsConfig>>),
    Http(Http),
}

impl Protocol {
    /// `None` if the signal is not exported.
    pub fn of(signal: &str) -> Result<Option<Self>, ExportError> {
        let setting = |name: &str| {
            variable(&format!("EXPORTER_OTLP_{signal}_{name}")).or_else(|| variable(&format!("EXPORTER_OTLP_{name}")))
        };
        let pem = |name: &str| {
            setting(name).map(|path| std::fs::read(&path).map_err(|error| format!("{path}: {error}"))).transpose()
        };
        let is_off = variable("SDK_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true"))
            || variable(&format!("{signal}_EXPORTER")).is_some_and(|exporter| exporter == "none");
        let Some(endpoint) = setting("ENDPOINT").filter(|_| !is_off) else { return Ok(None) };
        let authority = pem("CERTIFICATE")?;
        let identity = pem("CLIENT_CERTIFICATE")?.zip(pem("CLIENT_KEY")?);
        if setting("PROTOCOL").is_some_and(|protocol| protocol != "grpc") {
            let timeout =
                setting("TIMEOUT").and_then(|timeout| timeout.parse().ok()).unwrap_or(DEFAULT_TIMEOUT_MILLISECONDS);
            return Ok(Some(Self::Http(Http::new(authority, identity, Duration::from_millis(timeout))?)));
        }
        let is_insecure = setting("INSECURE").is_some_and(|value| value.eq_ignore_ascii_case("true"));
        let is_plain =
            endpoint.split_once("://").map_or(is_insecure, |(scheme, _)| !scheme.eq_ignore_ascii_case("https"));
        let mut tls = match authority {
            Some(authority) => ClientTlsConfig::new().ca_certificate(Certificate::from_pem(authority)),
            None => ClientTlsConfig::new().with_native_roots(),
        };
        if let Some((certificate, key)) = identity {
            tls = tls.identity(Identity::from_pem(certificate, key));
        }
        Ok(Some(Self::Grpc((!is_plain).then(|| tls.into()))))
    }
}

/// The exporter's own client is a second version of `reqwest`, without TLS.
#[derive(Debug)]
pub struct Http(reqwest::blocking::Client);

impl Http {
    fn new(
        authority: Option<Vec<u8>>,
        identity: Option<(Vec<u8>, Vec<u8>)>,
        timeout: Duration,
    ) -> Result<Self, ExportError> {
        let mut builder =
            reqwest::blocking::Client::builder().timeout(timeout).tls_built_in_root_certs(authority.is_none());
        for certificate in reqwest::Certificate::from_pem_bundle(&authority.unwrap_or_default())? {
            builder = builder.add_root_certificate(certificate);
        }
        if let Some((certificate, key)) = identity {
            builder = builder.identity(reqwest::Identity::from_pem(&[certificate, key].join(&b'\n'))?);
        }
        // A blocking client cannot be built inside a runtime.
        let built = std::thread::spawn(|| builder.build()).join().map_err(|_| "the HTTP client did not start")?;
        Ok(Self(built?))
    }
}

#[async_trait::async_trait]
impl HttpClient for Http {
    /// The SDK calls this on a thread of its own, which may block.
    async fn send_bytes(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let response = self.0.execute(request.try_into()?)?;
        let mut answer = Response::builder().status(response.status()).body(Bytes::new())?;
        answer.headers_mut().clone_from(response.headers());
        Ok(answer)
    }
}
