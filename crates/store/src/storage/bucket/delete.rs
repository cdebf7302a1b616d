//! Deleting objects. For S3, object_store sends only `DeleteObjects`, which some stores lack.

use std::{sync::atomic::Ordering, time::Duration};

use futures::{StreamExt, TryStreamExt};
use object_store::{ObjectStore, ObjectStoreExt, path::Path, signer::Signer};
use reqwest::{Method, StatusCode};

use super::Key;
use crate::{Error, ErrorKind, Result, storage::retrying};

const UNSUPPORTED: [&str; 3] = ["status code: 400", "status code: 405", "status code: 501"];
const TIMEOUT: Duration = Duration::from_secs(120);
/// Allows for a clock that is behind the service's.
const SIGNATURE_LIFE: Duration = Duration::from_secs(15 * 60);

impl Key {
    pub fn remove(&self) -> Result<()> {
        self.delete(self.client.objects.delete(&self.path), || Ok(vec![self.path.clone()]))
    }

    pub fn remove_all(&self) -> Result<()> {
        let paths = || self.client.objects.list(Some(&self.path)).map_ok(|meta| meta.location).boxed();
        let together = self.client.objects.delete_stream(paths()).try_for_each(|_| async { Ok(()) });
        self.delete(together, || self.wait(paths().try_collect()))
    }

    /// Sends the library's request or, where the store does not support that, a plain `DELETE` for each path.
    fn delete(
        &self,
        request: impl Future<Output = object_store::Result<()>>,
        paths: impl FnOnce() -> Result<Vec<Path>>,
    ) -> Result<()> {
        if !self.client.lacks_bulk_delete.load(Ordering::Relaxed) {
            let is_unsupported = |error: String| UNSUPPORTED.iter().any(|status| error.contains(status));
            match self.client.runtime.block_on(request) {
                Ok(()) | Err(object_store::Error::NotFound { .. }) => return Ok(()),
                Err(error) if self.client.signer.is_some() && is_unsupported(error.to_string()) => {}
                Err(error) => return Err(self.fault(error)),
            }
        }
        let Some(signer) = &self.client.signer else { return Ok(()) };
        for path in paths()? {
            retrying(Some(4), || self.delete_plainly(&**signer, &path))?;
        }
        self.client.lacks_bulk_delete.store(true, Ordering::Relaxed);
        Ok(())
    }

    fn delete_plainly(&self, signer: &dyn Signer, path: &Path) -> Result<()> {
        let url = self.wait(signer.signed_url(Method::DELETE, path, SIGNATURE_LIFE))?;
        let send = async { self.client.http().await?.delete(url).timeout(TIMEOUT).send().await };
        let error = match self.client.runtime.block_on(send).map(|reply| reply.status()) {
            Ok(status) if status.is_success() || status == StatusCode::NOT_FOUND => return Ok(()),
            Ok(status) => {
                let may_pass = status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS;
                let problem = format!("the storage service refused DeleteObjects, and answered DELETE with {status}");
                Error::new(if may_pass { ErrorKind::Transient } else { ErrorKind::Input }, problem)
            }
            // The URL holds a signature.
            Err(error) => Error::new(ErrorKind::Transient, error.without_url().to_string()),
        };
        Err(error.about(self.location(path)))
    }
}
