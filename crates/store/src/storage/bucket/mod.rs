//! Objects in S3, Google Cloud Storage and Azure. object_store retries time-outs, 5xx and throttling with backoff.

mod client;
mod delete;
mod fault;
mod upload;

use std::{collections::HashSet, ops::Range};

use bytes::Bytes;
use futures::TryStreamExt;
use object_store::{GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode, UpdateVersion, path::Path};

use self::client::BucketClient;
pub use self::upload::{Pending, Upload};
use super::retry::retrying_if;
use crate::{Error, Location, Object, Result, object::changed};

/// One key of one bucket.
pub struct Key {
    client: BucketClient,
    root: String,
    path: Path,
}

impl Key {
    pub fn new(root: &str, key: &str) -> Result<Self> {
        let client = BucketClient::of(root)?;
        let path = Path::parse(key).map_err(|error| Error::input(error.to_string()))?;
        Ok(Self { client, root: root.to_owned(), path })
    }

    fn location(&self, path: &Path) -> Location {
        Location::Bucket { root: self.root.clone(), key: path.to_string() }
    }

    fn fault(&self, error: object_store::Error) -> Error {
        fault::explained(&error).about(self.location(&self.path))
    }

    fn wait<T>(&self, request: impl Future<Output = object_store::Result<T>>) -> Result<T> {
        self.client.runtime.block_on(request).map_err(|error| self.fault(error))
    }

    fn object(&self, meta: ObjectMeta) -> Object {
        Object::new(self.location(&meta.location), meta.size, meta.e_tag.unwrap_or_default())
    }

    pub fn pin(&self) -> Result<Option<Object>> {
        if self.path.is_root() {
            return Ok(None);
        }
        match self.client.runtime.block_on(self.client.objects.head(&self.path)) {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            Ok(meta) if meta.size == 0 && !self.children()?.is_empty() => Ok(None),
            outcome => outcome.map(|meta| Some(self.object(meta))).map_err(|error| self.fault(error)),
        }
    }

    pub fn read(&self, object: &Object, range: Range<u64>) -> Result<Bytes> {
        let if_match = Some(object.version.clone()).filter(|tag| !tag.is_empty());
        let options = GetOptions { if_match, range: Some(range.into()), ..GetOptions::default() };
        let request = async { self.client.objects.get_opts(&self.path, options).await?.bytes().await };
        self.client.runtime.block_on(request).map_err(|error| match error {
            object_store::Error::NotFound { .. } => changed(object, "removed"),
            object_store::Error::Precondition { .. } => changed(object, "changed"),
            error => self.fault(error),
        })
    }

    pub fn children(&self) -> Result<Vec<(String, bool)>> {
        let listing = self.wait(self.client.objects.list_with_delimiter(Some(&self.path)))?;
        let folders = listing.common_prefixes.iter().map(|path| (path, true));
        let all = folders.chain(listing.objects.iter().map(|meta| (&meta.location, false)));
        let inside = all.filter(|(path, _)| **path != self.path);
        Ok(inside.filter_map(|(path, is_folder)| Some((path.filename()?.to_owned(), is_folder))).collect())
    }

    pub fn list(&self) -> Result<Vec<(String, Object)>> {
        let listing: Vec<ObjectMeta> = self.wait(self.client.objects.list(Some(&self.path)).try_collect())?;
        let name =
            |meta: &ObjectMeta| meta.location.as_ref()[self.path.as_ref().len()..].trim_start_matches('/').to_owned();
        let mut files: Vec<(String, Object)> =
            listing.into_iter().map(|meta| (name(&meta), self.object(meta))).collect();
        // Consoles and Hadoop mark a folder with an empty object.
        let parents =
            files.iter().flat_map(|(name, _)| name.match_indices('/').map(|(slash, _)| name[..slash].to_owned()));
        let folders: HashSet<String> = parents.collect();
        let is_folder = |name: &str| folders.contains(name) || name.ends_with("_$folder$");
        files.retain(|(name, object)| !name.is_empty() && (object.size > 0 || !is_folder(name)));
        Ok(files)
    }

    /// object_store never repeats a create whose reply was lost. We can, since the caller compares the bytes.
    pub fn put_new(&self, bytes: Bytes) -> Result<bool> {
        let BucketClient { runtime, objects, .. } = &self.client;
        let create = || runtime.block_on(objects.put_opts(&self.path, bytes.clone().into(), PutMode::Create.into()));
        match retrying_if(Some(4), create, fault::is_unanswered) {
            Err(object_store::Error::AlreadyExists { .. }) => Ok(false),
            outcome => outcome.map(|_| true).map_err(|error| self.fault(error)),
        }
    }

    /// Replaces the object by a conditional request, if it holds the `expected` bytes.
    pub fn replace(&self, expected: &[u8], bytes: Bytes) -> Result<()> {
        self.wait(async {
            let found = self.client.objects.get(&self.path).await?;
            let seen = UpdateVersion { e_tag: found.meta.e_tag.clone(), version: found.meta.version.clone() };
            if found.meta.size == expected.len() as u64 && found.bytes().await? == expected {
                self.client.objects.put_opts(&self.path, bytes.into(), PutMode::Update(seen).into()).await?;
            }
            Ok(())
        })
    }
}
