//! An object being written: one request if it stays small, and otherwise in parts.

use std::collections::VecDeque;

use object_store::multipart::PartId;
use object_store::{MultipartId, ObjectStoreExt};
use serde::{Deserialize, Serialize};
use tokio::task::JoinHandle;

use super::Key;
use crate::{Error, Object, Result};

/// An upload may have 10,000 parts, so this allows a file of 640 GB.
const PART_BYTES: usize = 64 << 20;
const PARTS_IN_FLIGHT: usize = 2;
/// A file up to this size waits to appear in memory, and not as an upload.
const MOST_HELD_BYTES: usize = 64 << 10;

/// Dropping it before [`Upload::finish`] has worked takes back every part.
pub struct Upload {
    key: Key,
    size: u64,
    unsent: Vec<u8>,
    id: Option<MultipartId>,
    sending: VecDeque<JoinHandle<object_store::Result<PartId>>>,
    sent: Vec<PartId>,
}

/// An upload that lacks only its last request.
#[derive(Debug, Serialize, Deserialize)]
pub struct Sent {
    size: u64,
    held: bytes::Bytes,
    id: Option<String>,
    parts: Vec<String>,
}

impl Upload {
    pub fn resumed(key: Key, Sent { size, held, id, parts }: Sent) -> Self {
        let sent = parts.into_iter().map(|content_id| PartId { content_id }).collect();
        Self { key, size, unsent: held.into(), id, sending: VecDeque::new(), sent }
    }

    /// Leaves it to another process to finish, or to take back.
    pub fn hand_over(mut self) -> Result<Sent> {
        self.send_rest()?;
        let parts = self.sent.drain(..).map(|part| part.content_id).collect();
        Ok(Sent { size: self.size, held: std::mem::take(&mut self.unsent).into(), id: self.id.take(), parts })
    }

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

    fn send_part(&mut self) -> Result<()> {
        self.wait_until_sending(PARTS_IN_FLIGHT - 1)?;
        let uploads = self.key.client.uploads.clone();
        let path = self.key.path.clone();
        let id = match &self.id {
            Some(id) => id.clone(),
            None => self.id.insert(self.key.wait(uploads.create_multipart(&path))?).clone(),
        };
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

    /// Sends all that takes time, and leaves [`Self::finish`] one quick request.
    pub fn send_rest(&mut self) -> Result<()> {
        if self.unsent.len() > if self.id.is_some() { 0 } else { MOST_HELD_BYTES } {
            self.send_part()?;
        }
        self.wait_until_sending(0)
    }

    pub fn finish(mut self) -> Result<Object> {
        let stored = match self.id.clone() {
            None => {
                self.key.wait(self.key.client.objects.put(&self.key.path, std::mem::take(&mut self.unsent).into()))?
            }
            Some(id) => {
                self.send_rest()?;
                self.key.wait(self.key.client.uploads.complete_multipart(
                    &self.key.path,
                    &id,
                    std::mem::take(&mut self.sent),
                ))?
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
