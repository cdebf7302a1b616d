//! Numbers for the names of classes, groups and tasks.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

/// A label as it is compared: without the blanks around it, in lower case, its accents composed and its widths plain.
/// `1.0` is `1`.
pub fn folded(label: &str) -> String {
    let label = label.trim();
    whole_number(label).unwrap_or(label).nfkc().flat_map(char::to_lowercase).collect()
}

/// What two labels have in common if they are one class. Several values are the same in any order.
pub(super) fn key(label: &str) -> String {
    let label = folded(label);
    if !label.starts_with(char::is_alphabetic) || !label.contains([',', ';', '|']) {
        return label;
    }
    let mut values: Vec<&str> = label.split([',', ';', '|']).map(str::trim).collect();
    values.sort_unstable();
    values.join(";")
}

/// A whole number without its `.0`, which pandas gives every number of a column that has a gap.
pub(crate) fn whole_number(text: &str) -> Option<&str> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, "0"));
    let digits = whole.strip_prefix('-').unwrap_or(whole);
    let is_whole = digits.bytes().all(|byte| byte.is_ascii_digit()) && fraction.bytes().all(|byte| byte == b'0');
    (is_whole && !digits.is_empty() && !fraction.is_empty()).then_some(whole)
}

/// Gives each name a number, whatever its letter case and the blanks around it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Names {
    /// By number, each as it was first written.
    pub names: Vec<String>,
    ids: HashMap<String, u32>,
    /// Most groups and tasks are empty, and comparing empty strings takes `memcmp` a hundred times as long as others.
    empty: Option<u32>,
}

impl Names {
    /// The name's number, which is the next one if the name is new.
    pub fn id(&mut self, name: &str) -> u32 {
        let known = if name.is_empty() { self.empty } else { self.ids.get(name).copied() };
        if let Some(id) = known {
            return id;
        }
        let id = *self.ids.entry(key(name)).or_insert_with(|| {
            self.names.push(name.trim().to_owned());
            self.names.len() as u32 - 1
        });
        self.ids.insert(name.to_owned(), id);
        if name.is_empty() {
            self.empty = Some(id);
        }
        id
    }
}
