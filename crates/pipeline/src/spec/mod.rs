//! A spec is checked and parsed once, before any work is done.

mod check;
mod model;
mod parse;
mod urls;

use std::time::SystemTime;

use prost::Message;
use unskew::v1::JobSpec;
use unskew_store::{Error, Location, Result};

pub(crate) use self::check::is_name_letter;
pub(crate) use self::model::{ModelSpec, Swapping, TextsSpec};
pub(crate) use self::parse::{DebiasSpec, LabelSource, Labelling, Planned, Poles, Reading, analogies, weat};
use self::urls::TypedPaths;
pub use self::urls::{Url, abridged, each_url, set_working_folder};

const LONGEST_URL: usize = 8192;

/// `None` for protobuf's empty string.
pub(crate) fn given(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}

fn owned(text: &str) -> Option<String> {
    given(text).map(str::to_owned)
}

/// A spec that has passed its checks, as typed values. Only a plan can be run, and nothing changes it.
#[derive(Debug, Clone)]
pub struct Plan {
    /// With absolute paths.
    pub(crate) spec: JobSpec,
    /// As a report gives it.
    pub(crate) shown: JobSpec,
    pub(crate) typed_paths: TypedPaths,
    pub(crate) kind: Planned,
    output: Option<Location>,
}

impl Plan {
    /// `accepted` is what `{time}` stands for in the output, as in `2030-01-31T020000Z`.
    pub fn new(mut spec: JobSpec, accepted: SystemTime) -> Result<Self> {
        let stamp = prost_types::Timestamp { nanos: 0, ..accepted.into() }.to_string().replace(':', "");
        for url in each_url(&mut spec).into_iter().filter(|url| url.is_output) {
            *url.text = url.text.replace("{time}", &stamp);
        }
        if spec.encoded_len() > unskew::LARGEST_SPEC_BYTES {
            return Err(Error::input("it is over the limit of 16 MiB")
                .about("spec")
                .fix("use smaller evaluation sets"));
        }
        let shown = abridged(&spec);
        let typed_paths = TypedPaths::resolve(&mut spec)?;
        let kind =
            spec.kind.clone().ok_or_else(|| Error::input("it names no kind of job, such as debias").about("spec"))?;
        let kind = check::checked(kind)?;
        let mut output = None;
        for url in each_url(&mut spec) {
            let refuse = |problem: &str| Err(Error::input(problem).about(&url.field));
            if url.text.len() > LONGEST_URL {
                return refuse(&format!("the URL is longer than the limit of {LONGEST_URL} bytes"));
            }
            match url.location()? {
                Location::Web(_) | Location::Hub(_) if url.is_output => {
                    return refuse("an output must be a path or an s3://, gs:// or az:// URL");
                }
                location if url.is_output => output = Some(location),
                _ => {}
            }
        }
        Ok(Self { spec, shown, typed_paths, kind, output })
    }

    /// The file or folder that the job writes, if it writes one.
    pub fn output(&self) -> Option<&Location> {
        self.output.as_ref()
    }

    /// Checks every URL against a store's access rules. They are checked again as each is opened.
    pub fn permit(&self, store: &unskew_store::Store) -> Result<()> {
        each_url(&mut self.spec.clone()).iter().try_for_each(|url| store.permit(&url.location()?))
    }
}
