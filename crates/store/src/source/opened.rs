//! One file or model as a dataset, and several as one.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use unskew_core::message::{Message, message};

use crate::format::model::ModelFiles;
use crate::format::{FileTable, Format, parquet};
use crate::spelling::TokenSpelling;
use crate::{Error, Object, Place, Result, StoredDataset};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Opened {
    pub format: Format,
    pub dataset: StoredDataset,
    pub warnings: Vec<Message>,
    /// The row count in a word2vec header.
    pub claimed_rows: Option<u64>,
    pub spelling: TokenSpelling,
    pub model: Option<ModelFiles>,
    /// The tokenizer file that named the rows.
    pub(crate) tokenizer: Option<Object>,
    pub(crate) parquet: Option<parquet::Types>,
    /// Those of a folder's parts.
    claims: Vec<Claim>,
}

/// How many rows a file's header says that it has.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct Claim {
    file: String,
    shards: Range<usize>,
    rows: u64,
}

impl From<FileTable> for Opened {
    fn from(table: FileTable) -> Self {
        let FileTable { format, layout, extents, warnings, claimed_rows, spelling, model, tokenizer, parquet } = table;
        let dataset = StoredDataset::new(layout, extents);
        Self { format, dataset, warnings, claimed_rows, spelling, model, tokenizer, parquet, claims: Vec::new() }
    }
}

impl Opened {
    /// The parts of a folder, each with its name, end to end.
    pub(super) fn joined(first: (String, Self), others: Vec<(String, Self)>) -> Result<Self> {
        let unlike = |file: &str, what: &str| {
            Error::input(format!("this part's {what} differs from that of the first"))
                .about(file)
                .fix("keep one table in a folder")
        };
        if others.is_empty() {
            return Ok(first.1);
        }
        let mut whole = Self { claimed_rows: None, warnings: Vec::new(), ..first.1.clone() };
        let mut said: Vec<&Message> = Vec::new();
        let mut shards = 0..0;
        for (position, (file, part)) in [&first].into_iter().chain(&others).enumerate() {
            if part.format.name() != whole.format.name() {
                return Err(unlike(file, "format"));
            }
            shards = shards.end..shards.end + part.dataset.shards.len();
            if let Some(rows) = part.claimed_rows {
                whole.claims.push(Claim { file: file.clone(), shards: shards.clone(), rows });
            }
            for warning in &part.warnings {
                if !said.contains(&warning) {
                    said.push(warning);
                    let warning = warning.clone();
                    whole.warnings.push(if position == 0 { warning } else { message![file, ": ", warning] });
                }
            }
            if let Some((types, own)) = whole.parquet.as_mut().zip(part.parquet.clone()) {
                types.extend(own);
            }
        }
        let (files, datasets): (Vec<String>, Vec<StoredDataset>) =
            others.into_iter().map(|(file, part)| (file, part.dataset)).unzip();
        whole.dataset = StoredDataset::joined(whole.dataset, datasets)
            .map_err(|(position, what)| unlike(&files[position - 1], &what))?;
        Ok(whole)
    }

    /// Compares the counted rows with those that headers claim.
    pub(super) fn check_claims(&mut self, source: String) -> Result<()> {
        let own = self.claimed_rows.map(|rows| Claim { file: source, shards: 0..self.dataset.shards.len(), rows });
        for Claim { file, shards, rows: claimed } in own.iter().chain(&self.claims) {
            let rows: u64 = self.dataset.shards[shards.clone()].iter().map(|shard| shard.rows).sum();
            let stale = format!("the header row count is {claimed}, but the file has {rows} rows");
            if *claimed > rows {
                let fix = "the file is truncated, or else correct its header";
                return Err(Error::input(stale).about(file).at(Place::Line(1)).fix(fix));
            } else if *claimed < rows {
                let part = if own.is_some() { String::new() } else { format!("{file}: ") };
                self.warnings.push(format!("{part}{stale}; all were read").into());
            }
        }
        Ok(())
    }
}
