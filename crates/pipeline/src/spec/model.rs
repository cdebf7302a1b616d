//! The fields of a job with a sentence model, as typed values.

use serde::{Deserialize, Serialize};
use unskew::v1;

use super::{given, owned};

/// Texts, and how to read them.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TextsSpec {
    pub url: String,
    pub column: String,
    /// The column to read if the table lacks that one.
    pub other_column: Option<String>,
    pub encoding: Option<String>,
    /// Whether a file whose header names `column` is CSV.
    pub csv: bool,
    /// Whether a line past the limit is cut into several documents, and not refused.
    pub cuts_long_lines: bool,
}

impl TextsSpec {
    pub fn new(url: &str, column: &str, encoding: &str) -> Self {
        let column = given(column).unwrap_or("text").to_owned();
        Self {
            url: url.to_owned(),
            column,
            other_column: None,
            encoding: owned(encoding),
            csv: true,
            cuts_long_lines: false,
        }
    }
}

/// The words to swap.
#[derive(Debug, Clone)]
pub struct Swapping {
    /// The URL of the words. With none, they are English he, she and they.
    pub file: Option<String>,
    pub encoding: Option<String>,
    /// What the classes are of, which is also the name of their column.
    pub attribute: String,
}

impl Swapping {
    /// Of a table of versions: which are of one text.
    pub const UNIT_COLUMN: &str = "version_of";
    /// Of the built-in sentences.
    pub const SPLIT_COLUMN: &str = "split";

    /// The name of the built-in table.
    pub const GENDER: &str = "gender";

    /// Whether `swap` is the URL of a table, and not the built-in one.
    pub(super) fn is_file(swap: &str) -> bool {
        !swap.is_empty() && !swap.trim().eq_ignore_ascii_case(Self::GENDER)
    }

    pub fn is_gender(&self) -> bool {
        self.attribute == Self::GENDER
    }

    /// The attribute is named after the file, as `religion.csv` names religion.
    fn new(file: &str, encoding: &str) -> Self {
        let name = file.split('?').next().and_then(|path| path.rsplit(['/', '\\']).next());
        let stem = name.and_then(|name| name.split('.').next()).unwrap_or_default().to_lowercase();
        let attribute = match stem.as_str() {
            _ if !Self::is_file(file) => Self::GENDER,
            "" | "text" | "embedding" | Self::UNIT_COLUMN => "attribute",
            stem => stem,
        };
        Self {
            file: Self::is_file(file).then(|| file.to_owned()),
            encoding: owned(encoding),
            attribute: attribute.to_owned(),
        }
    }
}

#[derive(Debug, Clone)]
pub struct ModelSpec {
    pub url: String,
    /// With none, the built-in sentences.
    pub texts: Option<TextsSpec>,
    pub swap: Swapping,
    /// Whether the user named that table.
    pub is_swap_given: bool,
    /// Whether the texts have no labels, and get them by swapping.
    pub makes_labels: bool,
}

pub(super) fn names_attribute(labels: &v1::Labels) -> bool {
    !(labels.file.is_empty()
        && labels.label_column.is_empty()
        && labels.label_columns.is_empty()
        && labels.numeric_columns.is_empty())
}

impl ModelSpec {
    /// `None` for a job without a model.
    pub(super) fn new(job: &v1::Evaluate) -> Option<Self> {
        let source = job.source.clone().unwrap_or_default();
        Some(Self {
            url: given(&job.model)?.to_owned(),
            texts: given(&source.url).map(|url| TextsSpec::new(url, &job.text_column, &source.encoding)),
            swap: Swapping::new(&job.swap, &source.encoding),
            is_swap_given: !job.swap.is_empty(),
            makes_labels: !job.labels.as_ref().is_some_and(names_attribute),
        })
    }

    /// Whether it has words of its own to swap, and no texts to swap them in.
    pub fn lacks_texts(&self) -> bool {
        self.texts.is_none() && self.swap.file.is_some()
    }

    /// With the columns that swapping makes.
    pub(super) fn completed(&self, mut labels: v1::Labels) -> v1::Labels {
        if self.makes_labels {
            labels.label_column = self.swap.attribute.clone();
            labels.unit_column = Swapping::UNIT_COLUMN.to_owned();
            if self.texts.is_none() && labels.split_column.is_empty() && !labels.random_split {
                labels.split_column = Swapping::SPLIT_COLUMN.to_owned();
            }
        }
        labels
    }
}
