//! Ports, and the mutual TLS that guards the engine's.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tonic::transport::server::TcpIncoming;
use tonic::transport::{Certificate, ClientTlsConfig, Identity, Server, ServerTlsConfig};
use unskew_core::message::{Message, argument, message};
use unskew_store::{Error, Result};

/// Workers are reached by address, so every certificate of the engine is checked for this name instead.
const ENGINE_NAME: &str = "unskew-engine";

/// Whoever reaches the engine's ports can run work there, so each end checks the other's certificate.
#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "Mutual TLS between coordinator and workers")]
pub struct EngineTls {
    /// This process's certificate, for the name unskew-engine
    #[arg(long, value_name = "FILE", requires_all = ["engine_tls_key", "engine_tls_ca"])]
    engine_tls_cert: Option<PathBuf>,
    /// Its private key
    #[arg(long, value_name = "FILE", requires = "engine_tls_cert")]
    engine_tls_key: Option<PathBuf>,
    /// The authority that signs the coordinator's and the workers' certificates, and no others
    #[arg(long, value_name = "FILE", requires = "engine_tls_cert")]
    engine_tls_ca: Option<PathBuf>,
}

pub fn read_secret(path: &Path) -> Result<String> {
    std::fs::read_to_string(path).map_err(|error| Error::input(error.to_string()).about(path.display()))
}

impl EngineTls {
    fn credentials(&self) -> Result<Option<(Identity, Certificate)>> {
        let (Some(cert), Some(key), Some(ca)) = (&self.engine_tls_cert, &self.engine_tls_key, &self.engine_tls_ca)
        else {
            return Ok(None);
        };
        Ok(Some((Identity::from_pem(read_secret(cert)?, read_secret(key)?), Certificate::from_pem(read_secret(ca)?))))
    }

    pub(crate) fn client(&self) -> Result<Option<ClientTlsConfig>> {
        Ok(self.credentials()?.map(|(identity, ca)| {
            ClientTlsConfig::new().identity(identity).ca_certificate(ca).domain_name(ENGINE_NAME)
        }))
    }

    pub fn server(&self) -> Result<Server> {
        let pings = Some(Duration::from_secs(20));
        let server = Server::builder().http2_keepalive_interval(pings).http2_keepalive_timeout(pings);
        let Some((identity, ca)) = self.credentials()? else { return Ok(server) };
        let refusal =
            |_| Error::input("the engine's certificate, key or authority is not valid PEM, or they do not match");
        server.tls_config(ServerTlsConfig::new().identity(identity).client_ca_root(ca)).map_err(refusal)
    }

    /// What an engine port lacks to be safe beyond loopback, if anything.
    pub fn lacking(&self) -> Option<Message> {
        self.engine_tls_cert.is_none().then(|| {
            message![argument("engine_tls_cert"), ", ", argument("engine_tls_key"), " and ", argument("engine_tls_ca")]
        })
    }
}

/// Listens on `address`, unless that is beyond loopback and the port is `lacking` some arguments that guard it.
pub fn bind(address: SocketAddr, lacking: Option<Message>) -> Result<(TcpIncoming, SocketAddr)> {
    if let Some(guards) = lacking.filter(|_| !address.ip().is_loopback()) {
        let fix = message!["give ", guards, ", or ", argument("insecure")];
        return Err(Error::input("anyone who reached this port could run work here").about(address).fix(fix));
    }
    let blame = |error| Error::system(format!("cannot listen: {error}")).about(address);
    let incoming = TcpIncoming::bind(address).map_err(blame)?.with_nodelay(Some(true));
    let bound = incoming.local_addr().map_err(blame)?;
    Ok((incoming, bound))
}

/// Binds at once, and serves the health service when the result is polled: alone and without TLS, which is all that
/// Kubernetes's probes can speak.
pub fn health(address: Option<SocketAddr>) -> Result<impl Future<Output = ()>> {
    let listener = address.map(|address| bind(address, None)).transpose()?;
    Ok(async {
        if let Some((incoming, _)) = listener {
            let (_, health) = tonic_health::server::health_reporter();
            Server::builder().serve_with_incoming(health, incoming).await.ok();
        }
    })
}
