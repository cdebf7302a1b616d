//! Files on this machine. They bypass object_store, which would add a thread hop to every read.

use std::fs::{self, File, Metadata};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
#[cfg(unix)]
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::Path;

use super::retry::retrying_if;
use crate::{Error, ErrorKind, Location, Object, Result, object::changed};

/// Deeper than any real layout, and an end to loops of links.
const DEEPEST_FOLDER: usize = 16;

pub fn fault(path: &Path, error: io::Error) -> Error {
    let fault = match error.kind() {
        io::ErrorKind::PermissionDenied | io::ErrorKind::NotADirectory | io::ErrorKind::IsADirectory => {
            ErrorKind::Input
        }
        io::ErrorKind::InvalidFilename | io::ErrorKind::InvalidInput | io::ErrorKind::AlreadyExists => ErrorKind::Input,
        io::ErrorKind::TimedOut | io::ErrorKind::StaleNetworkFileHandle => ErrorKind::Transient,
        _ => ErrorKind::System,
    };
    Error::new(fault, error.to_string()).about(path.display())
}

/// `None` for a path that does not exist.
fn if_present<T>(path: &Path, outcome: io::Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(None),
        outcome => outcome.map(Some).map_err(|error| fault(path, error)),
    }
}

fn version(metadata: &Metadata) -> String {
    let modified = metadata.modified().ok().and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
    format!("{:x}-{:x}", modified.unwrap_or_default().as_nanos(), metadata.len())
}

pub fn pin(path: &Path) -> Result<Option<Object>> {
    match if_present(path, fs::metadata(path))? {
        Some(file) if file.is_file() => Ok(Some(Object::new(Location::Local(path.into()), file.len(), version(&file)))),
        Some(other) if !other.is_dir() => {
            Err(Error::input("this is a pipe or a device").about(path.display()).fix("save it to a file first"))
        }
        _ => Ok(None),
    }
}

pub fn read(path: &Path, object: &Object, range: Range<u64>) -> Result<Vec<u8>> {
    let mut file = if_present(path, File::open(path))?.ok_or_else(|| changed(object, "removed"))?;
    let mut bytes = Vec::with_capacity((range.end - range.start) as usize);
    let metadata = (file.seek(SeekFrom::Start(range.start)))
        .and_then(|_| (&file).take(range.end - range.start).read_to_end(&mut bytes))
        .and_then(|_| file.metadata())
        .map_err(|error| fault(path, error))?;
    if version(&metadata) == object.version { Ok(bytes) } else { Err(changed(object, "changed")) }
}

/// The names directly inside a folder, each with whether it is a folder too.
pub fn children(folder: &Path) -> Result<Vec<(String, bool)>> {
    let entries = if_present(folder, fs::read_dir(folder))?.into_iter().flatten();
    let child = |entry: fs::DirEntry| (entry.file_name().to_string_lossy().into_owned(), entry.path().is_dir());
    entries.map(|entry| entry.map(child).map_err(|error| fault(folder, error))).collect()
}

/// Every file under a folder, outside hidden subfolders.
pub fn list(folder: &Path, depth: usize) -> Result<Vec<(String, Object)>> {
    if depth > DEEPEST_FOLDER {
        return Err(Error::input("folders are nested too deeply, or a link loops").about(folder.display()));
    }
    let mut files = Vec::new();
    for (name, is_folder) in children(folder)? {
        let path = folder.join(&name);
        if !is_folder {
            files.extend(pin(&path)?.map(|object| (name, object)));
        } else if !name.starts_with('.') {
            let inside = list(&path, depth + 1)?;
            files.extend(inside.into_iter().map(|(inner, object)| (format!("{name}/{inner}"), object)));
        }
    }
    Ok(files)
}

/// A new file under a temporary name in the folder of `path`.
pub fn temporary_beside(path: &Path) -> io::Result<tempfile::NamedTempFile> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    temporary_in(folder)
}

pub fn temporary_in(folder: &Path) -> io::Result<tempfile::NamedTempFile> {
    // Opened by hand, so that it gets the user's usual permissions and not a temporary file's.
    tempfile::Builder::new().prefix(".unskew-").make_in(folder, |name| File::create_new(name))
}

/// Reserves room at the end of a file, which makes a large write a third quicker on ext4. It is only a hint.
#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
pub fn reserve(file: &File, length: usize) {
    #[cfg(target_os = "linux")]
    if let Ok(metadata) = file.metadata() {
        rustix::fs::fallocate(file, rustix::fs::FallocateFlags::KEEP_SIZE, metadata.len(), length as u64).ok();
    }
}

/// Creates the file whole, unless it exists.
pub fn put_new(path: &Path, bytes: &[u8], durable: bool) -> Result<bool> {
    let create = || {
        let existing = path.ancestors().position(Path::exists).filter(|_| durable).unwrap_or(0);
        let mut file = temporary_beside(path)?;
        file.write_all(bytes)?;
        if durable {
            file.as_file().sync_all()?;
        }
        match file.persist_noclobber(path) {
            Err(refusal) if refusal.error.kind() == io::ErrorKind::AlreadyExists => return Ok(false),
            outcome => outcome?,
        };
        path.ancestors().skip(1).take(existing).try_for_each(sync).map(|()| true)
    };
    create().map_err(|error| fault(path, error))
}

/// Makes the folder of `to` only if there is something to move there.
pub fn rename(from: &Path, to: &Path) -> Result<()> {
    match fs::rename(from, to) {
        Err(error) if error.kind() == io::ErrorKind::NotFound && from.exists() => {
            fs::create_dir_all(to.parent().unwrap_or(to)).and_then(|()| fs::rename(from, to))
        }
        outcome => outcome,
    }
    .map_err(|error| fault(to, error))
}

/// Moves a file, if it is there, into a folder that will be removed. It stays if that folder has gone already.
pub fn discard(file: &Path, to: &Path) -> Result<()> {
    let is_file = fs::symlink_metadata(file).is_ok_and(|found| !found.is_dir());
    if is_file { fs::rename(file, to).map_err(|error| fault(file, error)) } else { Ok(()) }
}

/// A new folder under the system's temporary one, which only this user can enter.
pub fn private_temporary_folder(prefix: &str) -> Result<tempfile::TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(fs::Permissions::from_mode(0o700));
    builder.prefix(prefix).tempdir().map_err(|error| {
        Error::system(format!("cannot make a scratch folder: {error}")).fix("set TMPDIR to a folder with room")
    })
}

/// Makes a folder that only this user can enter. One that exists stays open to its group, and to nobody else.
pub fn make_private(folder: &Path) -> Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    builder.mode(0o700);
    builder.recursive(true).create(folder).map_err(|error| fault(folder, error))?;
    #[cfg(unix)]
    if let Ok(found) = fs::metadata(folder) {
        // Only its owner may do this, and some file systems have no modes.
        fs::set_permissions(folder, fs::Permissions::from_mode(found.permissions().mode() & !0o007)).ok();
    }
    Ok(())
}

pub fn sync(path: &Path) -> io::Result<()> {
    // Only Unix can sync a folder, or a file opened for reading.
    if cfg!(unix) { File::open(path)?.sync_all() } else { Ok(()) }
}

pub fn remove(path: &Path) -> Result<()> {
    if_present(path, fs::remove_file(path)).map(drop)
}

pub fn remove_all(path: &Path) -> Result<()> {
    // A worker that has yet to learn that it lost may add a file meanwhile.
    let is_raced = |error: &io::Error| error.kind() == io::ErrorKind::DirectoryNotEmpty;
    if_present(path, retrying_if(Some(4), || fs::remove_dir_all(path), is_raced)).map(drop)
}
