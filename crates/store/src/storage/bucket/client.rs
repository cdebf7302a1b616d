//! The client of each bucket, set up from the environment.

use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, PoisonError};

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder};
use object_store::gcp::{GoogleCloudStorageBuilder, GoogleConfigKey};
use object_store::multipart::MultipartStore;
use object_store::signer::Signer;
use object_store::{ClientConfigKey, ObjectStore};
use tokio::{runtime::Runtime, sync::OnceCell};

use crate::{Error, Result};

/// The library's 30 s is too short for an upload's part on a slow link.
const TIMEOUT: &str = "120s";
/// Each gives credentials, so that a profile is not needed.
const AWS_CREDENTIALS: [&str; 5] = [
    "AWS_ACCESS_KEY_ID",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    "AWS_SKIP_SIGNATURE",
];

#[derive(Clone)]
pub struct BucketClient {
    pub runtime: &'static Runtime,
    pub objects: Arc<dyn ObjectStore>,
    pub uploads: Arc<dyn MultipartStore>,
    /// For S3 with credentials.
    pub signer: Option<Arc<dyn Signer>>,
    pub lacks_bulk_delete: Arc<AtomicBool>,
    http: Arc<OnceCell<reqwest::Client>>,
}

/// The clients of this process, and the runtime that they run on. Neither is made until a bucket is named.
struct Clients {
    runtime: &'static Runtime,
    by_root: HashMap<String, BucketClient>,
}

static CLIENTS: Mutex<Option<Clients>> = Mutex::new(None);

fn is_set(variable: &str) -> bool {
    std::env::var_os(variable).is_some_and(|value| !value.is_empty())
}

fn timeout(variable: &str) -> String {
    std::env::var(variable).unwrap_or_else(|_| TIMEOUT.to_owned())
}

fn is_plain(endpoint: Option<String>) -> bool {
    endpoint.is_some_and(|url| url.starts_with("http://"))
}

fn s3(root: &str) -> Result<AmazonS3Builder> {
    if is_set("AWS_PROFILE") && !AWS_CREDENTIALS.into_iter().any(is_set) {
        return Err(Error::input("AWS_PROFILE is set, and profiles are not read")
            .fix("export its keys with: eval \"$(aws configure export-credentials --format env)\""));
    }
    let builder = AmazonS3Builder::from_env().with_url(root);
    let builder = builder.with_config(AmazonS3ConfigKey::Client(ClientConfigKey::Timeout), timeout("AWS_TIMEOUT"));
    let endpoints = [AmazonS3ConfigKey::Endpoint, AmazonS3ConfigKey::S3Endpoint];
    let has_no_tls = endpoints.iter().any(|key| is_plain(builder.get_config_value(key)));
    Ok(if has_no_tls { builder.with_allow_http(true) } else { builder })
}

fn google(root: &str) -> GoogleCloudStorageBuilder {
    let builder = GoogleCloudStorageBuilder::from_env().with_url(root);
    builder.with_config(GoogleConfigKey::Client(ClientConfigKey::Timeout), timeout("GOOGLE_TIMEOUT"))
}

fn azure(root: &str) -> MicrosoftAzureBuilder {
    let builder = MicrosoftAzureBuilder::from_env().with_url(root);
    let builder = builder.with_config(AzureConfigKey::Client(ClientConfigKey::Timeout), timeout("AZURE_TIMEOUT"));
    if is_plain(builder.get_config_value(&AzureConfigKey::Endpoint)) { builder.with_allow_http(true) } else { builder }
}

impl BucketClient {
    fn new<S: ObjectStore + MultipartStore + Signer>(
        runtime: &'static Runtime,
        service: object_store::Result<S>,
        signs: bool,
    ) -> Result<Self> {
        let service = Arc::new(service.map_err(|error| Error::input(error.to_string()))?);
        Ok(Self {
            runtime,
            objects: service.clone(),
            uploads: service.clone(),
            signer: signs.then_some(service),
            lacks_bulk_delete: Arc::default(),
            http: Arc::default(),
        })
    }

    /// For a request that the library cannot send.
    pub async fn http(&self) -> reqwest::Result<&reqwest::Client> {
        self.http.get_or_try_init(|| async { reqwest::Client::builder().build() }).await
    }

    /// `root` is a scheme and a bucket.
    pub fn of(root: &str) -> Result<Self> {
        let mut clients = CLIENTS.lock().unwrap_or_else(PoisonError::into_inner);
        let Clients { runtime, by_root } = match &mut *clients {
            Some(clients) => clients,
            none => {
                let runtime = tokio::runtime::Builder::new_multi_thread().thread_name("storage").enable_all().build();
                let runtime = Box::leak(Box::new(runtime.map_err(Error::system)?));
                none.insert(Clients { runtime, by_root: HashMap::new() })
            }
        };
        if let Some(client) = by_root.get(root) {
            return Ok(client.clone());
        }
        let client = match root.split(':').next() {
            Some("gs") => Self::new(runtime, google(root).build(), false),
            Some("az") => Self::new(runtime, azure(root).build(), false),
            _ => s3(root).and_then(|builder| Self::new(runtime, builder.build(), !is_set("AWS_SKIP_SIGNATURE"))),
        };
        Ok(by_root.entry(root.to_owned()).or_insert(client.map_err(|error| error.about(root))?).clone())
    }
}
