//! Numbers for the names of classes, groups and tasks.

use foldhash::HashMap;
use unicode_normalization::UnicodeNormalization;

/// A label as it is compared: without the blanks around it, in lower case, its accents composed and its widths plain.
pub fn folded(label: &str) -> String {
    label.trim().nfkc().flat_map(char::to_lowercase).collect()
}

/// Gives each name a number, whatever its letter case and the blanks around it.
#[derive(Debug, Default)]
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
        let id = *self.ids.entry(folded(name)).or_insert_with(|| {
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
