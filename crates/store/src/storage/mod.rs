//! Bytes in files and buckets, behind one blocking interface.

mod access;
mod backend;
mod bucket;
mod draft;
mod lease;
pub(crate) mod local;
mod retry;
mod scratch_folder;
mod store;

pub use self::access::Access;
pub use self::draft::Draft;
pub use self::lease::Lease;
pub use self::local::{make_private, private_temporary_folder};
pub use self::retry::{retrying, retrying_if};
pub use self::scratch_folder::Scratch;
pub use self::store::{Storage, Store, Window, Writer};
