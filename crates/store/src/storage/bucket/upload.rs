//! An object being written: one request if it stays small, and otherwise in parts.

use std::collections::VecDeque;

use object_store::{MultipartId, ObjectStoreExt, multipart::PartId, path::Path};
use serde::{Deserialize, Serialize};
use tokio::task::JoinHandle;

use super::Key;
use crate::{Error, Location, Object, Result};

/// An upload may have 10,000 parts, so this allows a file of 640 GB.
const PART_BYTES: usize = 64 << 20;
const PARTS_IN_FLIGHT: usize = 2;

/// Dropping it before [`Upload::finish`] has worked takes back every part.
pub struct Upload {
    key: Key,
    size: u64,
    unsent: Vec<u8>,
    id: Option<MultipartId>,
    sending: VecDeque<JoinHandle<object_store::Result<PartId>>>,
    sent: Vec<PartId>,
}

/// An object that one more request makes appear.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Pending {
    /// The key of a copy in scratch, in the same bucket. It is smaller than a part, and so far below S3's limit on a copy.
    Scratch(String),
    /// An upload with every part sent.
    Parts { id: String, parts: Vec<String> },
}

impl Pending {
    /// The key may come from a record that anybody wrote, so only one named like a scratch file is accepted.
    fn scratch_key(key: &str, to: &Key) -> Result<Key> {
        match key.rsplit_once("/scratch/") {
            Some((_, name)) if uuid::Uuid::try_parse(name).is_ok() => Key::new(&to.root, key),
            _ => Err(Error::input("a draft is recorded outside scratch").about(to.location(&to.path))),
        }
    }

    pub fn publish(&self, to: &Key) -> Result<()> {
        match self {
            Self::Scratch(key) => to.wait(to.client.objects.copy(&Self::scratch_key(key, to)?.path, &to.path)),
            Self::Parts { id, parts } => {
                let parts = parts.iter().map(|part| PartId { content_id: part.clone() }).collect();
                to.wait(to.client.uploads.complete_multipart(&to.path, id, parts)).map(drop)
            }
        }
    }

    pub fn revoke(&self, to: &Key) -> Result<()> {
        match self {
            Self::Scratch(key) => Self::scratch_key(key, to)?.remove(),
            Self::Parts { id, .. } => match to.client.runtime.block_on(to.client.uploads.abort_multipart(&to.path, id))
            {
                Err(object_store::Error::NotFound { .. }) => Ok(()),
                outcome => outcome.map_err(|error| to.fault(error)),
            },
        }
    }
}

impl Upload {
    pub fn new(key: Key) -> Self {
        Self { key, size: 0, unsent: Vec::new(), id: None, sending: VecDeque::new(), sent: Vec::new() }
    }

    pub fn write(&mut self, mut bytes: &[u8]) -> Result<()> {
        self.size += bytes.len() as u64;
        while let Some((filling, rest)) = bytes.split_at_checked(PART_BYTES - self.unsent.len()) {
            self.unsent.extend_from_slice(filling);
            self.send_part()?;
            bytes = rest;
        }
        self.unsent.extend_from_slice(bytes);
        Ok(())
    }

    /// The id of the upload in parts, which this begins if need be.
    fn begin(&mut self) -> Result<MultipartId> {
        let create = || self.key.wait(self.key.client.uploads.create_multipart(&self.key.path));
        let id = self.id.clone().map_or_else(create, Ok)?;
        Ok(self.id.insert(id).clone())
    }

    fn send_part(&mut self) -> Result<()> {
        self.wait_until_sending(PARTS_IN_FLIGHT - 1)?;
        let uploads = self.key.client.uploads.clone();
        let path = self.key.path.clone();
        let id = self.begin()?;
        let number = self.sent.len() + self.sending.len();
        let part = std::mem::take(&mut self.unsent);
        let request = async move { uploads.put_part(&path, &id, number, part.into()).await };
        self.sending.push_back(self.key.client.runtime.spawn(request));
        Ok(())
    }

    fn wait_until_sending(&mut self, most: usize) -> Result<()> {
        while self.sending.len() > most
            && let Some(part) = self.sending.pop_front()
        {
            let outcome = self.key.client.runtime.block_on(part).map_err(Error::system)?;
            self.sent.push(outcome.map_err(|error| self.key.fault(error))?);
        }
        Ok(())
    }

    fn send_rest(&mut self) -> Result<()> {
        if !self.unsent.is_empty() {
            self.send_part()?;
        }
        self.wait_until_sending(0)
    }

    /// Sends all the bytes, and returns how many. If it can, a small object waits in `scratch`, which goes with its
    /// job even if this process is lost. Azure's copy may still be under way when it answers, so it is not used.
    pub fn into_pending(mut self, scratch: &Location) -> Result<(u64, Pending)> {
        let size = self.size;
        if let (None, Location::Bucket { root, key }) = (&self.id, scratch)
            && *root == self.key.root
            && !root.starts_with("az:")
        {
            let key = format!("{key}/{}", uuid::Uuid::new_v4());
            self.key.path = Path::parse(&key).map_err(|error| Error::input(error.to_string()))?;
            return self.finish().map(|_| (size, Pending::Scratch(key)));
        }
        let id = self.begin()?;
        self.send_rest()?;
        self.id = None;
        Ok((size, Pending::Parts { id, parts: self.sent.drain(..).map(|part| part.content_id).collect() }))
    }

    pub fn finish(mut self) -> Result<Object> {
        let stored = match self.id.clone() {
            None => {
                let bytes = std::mem::take(&mut self.unsent);
                self.key.wait(self.key.client.objects.put(&self.key.path, bytes.into()))?
            }
            Some(id) => {
                self.send_rest()?;
                let parts = std::mem::take(&mut self.sent);
                self.key.wait(self.key.client.uploads.complete_multipart(&self.key.path, &id, parts))?
            }
        };
        self.id = None;
        Ok(Object::new(self.key.location(&self.key.path), self.size, stored.e_tag.unwrap_or_default()))
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        self.sending.iter().for_each(JoinHandle::abort);
        if let Some(id) = &self.id {
            // The error that ended the upload matters more than a failure to tidy up.
            self.key.wait(self.key.client.uploads.abort_multipart(&self.key.path, id)).ok();
        }
    }
}
