//! Every task of the program by name, so that a worker can decode a request.

pub use inventory;

use super::{Context, Task, decode, encode, task::run_guarded};
use crate::{Error, Result};

type Run = dyn Fn(&[u8], &dyn Context) -> Result<Vec<u8>>;

/// A task's name and its decoder.
pub struct Registration {
    name: &'static str,
    decode: fn(&[u8]) -> Result<Box<Run>>,
}

inventory::collect!(Registration);

/// Registers the type of a [`Task`]. Write it beside the task's `impl`.
#[doc(hidden)]
#[macro_export]
macro_rules! register_task {
    ($task:ty) => {
        $crate::exec::inventory::submit!($crate::exec::Registration::of::<$task>());
    };
}
pub use register_task as register;

impl Registration {
    /// That of one type of task.
    pub const fn of<T: Task>() -> Self {
        Self {
            name: T::NAME,
            decode: |request| {
                let task: T = decode(request)?;
                Ok(Box::new(move |input, context| encode(&run_guarded(&task, &decode(input)?, context)?)))
            },
        }
    }

    pub(super) fn named(name: &str) -> Result<&'static Self> {
        let mut found = inventory::iter::<Self>().filter(|registration| registration.name == name);
        match (found.next(), found.next()) {
            (Some(only), None) => Ok(only),
            _ => Err(Error::system(format!("the task \"{name}\" is not registered, or two tasks have that name"))),
        }
    }
}

/// A task that came from another process.
pub struct Received {
    /// See [`Task::NAME`].
    pub name: &'static str,
    /// From an encoded input to its encoded output.
    pub run: Box<Run>,
}

/// Decodes what [`super::Batch::request`] made.
pub fn receive(request: &[u8]) -> Result<Received> {
    let (name, task) = postcard::take_from_bytes(request).map_err(Error::system)?;
    let Registration { name, decode } = Registration::named(name)?;
    Ok(Received { name, run: decode(task)? })
}
