//! Which locations a job on a cluster may touch.

use serde::{Deserialize, Serialize};
use unskew_core::message::{argument, message};

use crate::{Error, ErrorKind, Location, Result};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Access {
    allowed: Vec<Location>,
    state: Location,
}

impl Access {
    /// Everything under `allowed`, except what is under `state`.
    pub fn new(allowed: &[Location], state: &Location) -> Self {
        Self { allowed: allowed.iter().map(Location::resolved).collect(), state: state.resolved() }
    }

    pub fn check(&self, location: &Location) -> Result<()> {
        let real = location.resolved();
        let denied = |problem| Error::new(ErrorKind::Denied, problem).about(location);
        if self.state.contains(&real) {
            return Err(denied(message!["this is inside the coordinator's ", argument("state")]));
        } else if !self.allowed.iter().any(|allowed| allowed.contains(&real)) {
            let problem = message!["this is not under any ", argument("allow"), " of the coordinator"];
            return Err(denied(problem).fix("move it, or ask for its folder to be allowed"));
        }
        Ok(())
    }
}
