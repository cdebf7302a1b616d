//! Objects in S3, Google Cloud Storage and Azure. object_store retries time-outs, 5xx and throttling with backoff.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::azure::MicrosoftAzureBuilder;
use object_store::client::{HttpError, HttpErrorKind};
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::path::Path;
use object_store::{ClientConfigKey, GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode, WriteMultipart};
use tokio::runtime::Runtime;

use super::{Location, Object, changed};
use crate::{Error, Fault, Result};

/// An upload may have 10,000 parts, so this allows a file of 640 GB.
const UPLOAD_PART_BYTES: usize = 64 << 20;
const CREATE_RETRIES: u32 = 4;

/// The clients of this process, and the runtime that they run on. Neither is made until a bucket is named.
struct Clients {
    runtime: &'static Runtime,
    by_root: HashMap<String, Arc<dyn ObjectStore>>,
}

static CLIENTS: Mutex<Option<Clients>> = Mutex::new(None);

/// One key of one bucket.
pub struct Key {
    runtime: &'static Runtime,
    client: Arc<dyn ObjectStore>,
    root: String,
    path: Path,
}

fn connect(root: &str) -> object_store::Result<Arc<dyn ObjectStore>> {
    Ok(match &root[..2] {
        "gs" => Arc::new(GoogleCloudStorageBuilder::from_env().with_url(root).build()?),
        "az" => Arc::new(MicrosoftAzureBuilder::from_env().with_url(root).build()?),
        _ => {
            let mut builder = AmazonS3Builder::from_env().with_url(root);
            let is_plain = |key| builder.get_config_value(&key).is_some_and(|url| url.starts_with("http://"));
            if is_plain(AmazonS3ConfigKey::Endpoint) || is_plain(AmazonS3ConfigKey::S3Endpoint) {
                builder = builder.with_allow_http(true);
            }
            if std::env::var_os("AWS_TIMEOUT").is_none() {
                // The default of 30 s is too short for an upload part on a slow link.
                builder = builder.with_config(AmazonS3ConfigKey::Client(ClientConfigKey::Timeout), "120s");
            }
            Arc::new(builder.build()?)
        }
    })
}

/// An error's text without its URLs' query strings, which may be signatures.
fn without_queries(text: &str) -> String {
    let words =
        text.split(' ').map(|word| if word.contains("://") { word.split('?').next().unwrap_or(word) } else { word });
    words.collect::<Vec<_>>().join(" ")
}

fn is_unanswered(error: &(dyn std::error::Error + 'static)) -> bool {
    std::iter::successors(Some(error), |error| error.source())
        .filter_map(|error| error.downcast_ref::<HttpError>())
        .any(|error| matches!(error.kind(), HttpErrorKind::Timeout | HttpErrorKind::Interrupted))
}

impl Key {
    pub fn new(root: &str, key: &str) -> Result<Self> {
        let mut clients = CLIENTS.lock().unwrap_or_else(PoisonError::into_inner);
        let clients = match &mut *clients {
            Some(clients) => clients,
            none => {
                let runtime = tokio::runtime::Builder::new_multi_thread().thread_name("storage").enable_all().build();
                let runtime = Box::leak(Box::new(runtime.map_err(Error::system)?));
                none.insert(Clients { runtime, by_root: HashMap::new() })
            }
        };
        if !clients.by_root.contains_key(root) {
            let client = connect(root).map_err(|error| Error::input(error).about(root))?;
            clients.by_root.insert(root.to_owned(), client);
        }
        let path = Path::parse(key).map_err(Error::input)?;
        Ok(Self { runtime: clients.runtime, client: clients.by_root[root].clone(), root: root.to_owned(), path })
    }

    fn location(&self, path: &Path) -> Location {
        Location::Bucket { root: self.root.clone(), key: path.to_string() }
    }

    fn fault(&self, error: object_store::Error) -> Error {
        use object_store::Error::{NotFound, PermissionDenied, Unauthenticated};
        let text = without_queries(&error.to_string());
        let error = match error {
            PermissionDenied { .. } | Unauthenticated { .. } => {
                Error::input("the storage service refused access").fix("check the credentials in the environment")
            }
            _ if text.contains("NoSuchBucket") => Error::input("there is no such bucket"),
            NotFound { .. } => Error::input(text),
            _ => Error::new(Fault::Transient, text),
        };
        error.about(self.location(&self.path))
    }

    fn wait<T>(&self, request: impl Future<Output = object_store::Result<T>>) -> Result<T> {
        self.runtime.block_on(request).map_err(|error| self.fault(error))
    }

    fn object(&self, meta: ObjectMeta) -> Object {
        Object::new(self.location(&meta.location), meta.size, meta.e_tag.unwrap_or_default())
    }

    pub fn pin(&self) -> Result<Option<Object>> {
        if self.path.is_root() {
            return Ok(None);
        }
        match self.runtime.block_on(self.client.head(&self.path)) {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            outcome => outcome.map(|meta| Some(self.object(meta))).map_err(|error| self.fault(error)),
        }
    }

    pub fn read(&self, object: &Object, range: Range<u64>) -> Result<Bytes> {
        let if_match = Some(object.version.clone()).filter(|tag| !tag.is_empty());
        let options = GetOptions { if_match, range: Some(range.into()), ..GetOptions::default() };
        let request = async { self.client.get_opts(&self.path, options).await?.bytes().await };
        self.runtime.block_on(request).map_err(|error| match error {
            object_store::Error::NotFound { .. } => changed(object, "removed"),
            object_store::Error::Precondition { .. } => changed(object, "changed"),
            error => self.fault(error),
        })
    }

    pub fn children(&self) -> Result<Vec<(String, bool)>> {
        let listing = self.wait(self.client.list_with_delimiter(Some(&self.path)))?;
        let folders = listing.common_prefixes.iter().map(|path| (path, true));
        let all = folders.chain(listing.objects.iter().map(|meta| (&meta.location, false)));
        let inside = all.filter(|(path, _)| **path != self.path);
        Ok(inside.filter_map(|(path, is_folder)| Some((path.filename()?.to_owned(), is_folder))).collect())
    }

    pub fn list(&self) -> Result<Vec<(String, Object)>> {
        let listing: Vec<ObjectMeta> = self.wait(self.client.list(Some(&self.path)).try_collect())?;
        let name =
            |meta: &ObjectMeta| meta.location.as_ref()[self.path.as_ref().len()..].trim_start_matches('/').to_owned();
        Ok(listing
            .into_iter()
            .map(|meta| (name(&meta), self.object(meta)))
            .filter(|(name, _)| !name.is_empty())
            .collect())
    }

    /// object_store never repeats a create whose reply was lost. We can, since the caller compares the bytes.
    pub fn put_new(&self, bytes: Bytes) -> Result<bool> {
        let mut pauses = (0..CREATE_RETRIES).map(|retry| Duration::from_millis(100 << retry));
        loop {
            let request = self.client.put_opts(&self.path, bytes.clone().into(), PutMode::Create.into());
            match (self.runtime.block_on(request), pauses.next()) {
                (Err(object_store::Error::AlreadyExists { .. }), _) => return Ok(false),
                (Err(error), Some(pause)) if is_unanswered(&error) => std::thread::sleep(pause),
                (outcome, _) => return outcome.map(|_| true).map_err(|error| self.fault(error)),
            }
        }
    }

    pub fn copy_from(&self, source_key: &str) -> Result<()> {
        let source = Path::parse(source_key).map_err(Error::input)?;
        self.wait(self.client.copy(&source, &self.path))
    }

    pub fn remove(&self) -> Result<()> {
        match self.runtime.block_on(self.client.delete(&self.path)) {
            Err(object_store::Error::NotFound { .. }) => Ok(()),
            outcome => outcome.map_err(|error| self.fault(error)),
        }
    }

    pub fn remove_all(&self) -> Result<()> {
        let _context = self.runtime.enter();
        let paths = self.client.list(Some(&self.path)).map_ok(|meta| meta.location).boxed();
        let removals = self.client.delete_stream(paths);
        drop(_context);
        self.wait(removals.try_for_each(|_| async { Ok(()) }))
    }
}

/// An object being written: one request if it stays small, and otherwise in parts.
pub struct Upload {
    key: Key,
    size: u64,
    start: Vec<u8>,
    parts: Option<WriteMultipart>,
}

impl Upload {
    pub fn new(key: Key) -> Self {
        Self { key, size: 0, start: Vec::new(), parts: None }
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.size += bytes.len() as u64;
        if let Some(parts) = &mut self.parts {
            return self.key.wait(async { parts.wait_for_capacity(2).await.map(|()| parts.write(bytes)) });
        }
        self.start.extend_from_slice(bytes);
        if self.start.len() > UPLOAD_PART_BYTES {
            let upload = self.key.wait(self.key.client.put_multipart(&self.key.path))?;
            let _context = self.key.runtime.enter();
            let parts = self.parts.insert(WriteMultipart::new_with_chunk_size(upload, UPLOAD_PART_BYTES));
            parts.put(std::mem::take(&mut self.start).into());
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Object> {
        let stored = match self.parts.take() {
            Some(parts) => self.key.wait(parts.finish())?,
            None => self.key.wait(self.key.client.put(&self.key.path, std::mem::take(&mut self.start).into()))?,
        };
        Ok(Object::new(self.key.location(&self.key.path), self.size, stored.e_tag.unwrap_or_default()))
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        if let Some(parts) = self.parts.take() {
            // The error that ended the upload matters more than a failure to tidy up.
            self.key.wait(parts.abort()).ok();
        }
    }
}
