//! The card of a model with an eraser in it: what was removed, from what data, and what is left.

use unskew::v1::{Report, Space};

use crate::summary::{self, inert};

/// The keys of the original's front matter that stay true of the copy. Its scores do not.
const KEPT_KEYS: [&str; 4] = ["license", "license_name", "license_link", "language"];
const LIMITS: &str = "Erasure guarantees nothing against a stronger reader, removes only what its labels capture, and can make \
    a task less fair. Classes leave out people who fit none of them. Only the sentence vector is erased: the transformer \
    and its token vectors are as they were.";

pub struct Card {
    name: String,
    front_matter: String,
    original: String,
}

/// What marks up text anywhere in a line, in CommonMark or in the extensions of GitHub and the hub.
const MARKUP: &str = "\\`*_[]<>&|#$~^{}@";

/// Text that Markdown shows as it is, on one line.
fn plain(text: &str) -> String {
    let text = inert(text).replace('\n', " ");
    let text = text.trim();
    let mut escaped = String::new();
    for (position, letter) in text.char_indices() {
        let (before, after) = (&text[..position], &text[position + letter.len_utf8()..]);
        let is_markup = match letter {
            // These start a list.
            '-' | '+' => before.is_empty(),
            '.' | ')' if before.bytes().all(|byte| byte.is_ascii_digit()) => true,
            // Two of these highlight text.
            '=' => before.ends_with('=') || after.starts_with('='),
            // These make a link or an emoji.
            '.' => before.ends_with("www"),
            ':' => !after.starts_with(' '),
            _ => MARKUP.contains(letter),
        };
        if is_markup {
            escaped.push('\\');
        }
        escaped.push(letter);
    }
    escaped
}

fn listed(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().map(|item| format!("- {}\n", plain(&item))).collect()
}

impl Card {
    /// `original` is the card of the model that is copied, and may be empty.
    pub fn new(name: &str, original: &str) -> Self {
        let original = original.replace("\r\n", "\n");
        let parts = original.trim_start().strip_prefix("---\n").and_then(|rest| rest.split_once("\n---"));
        let (keys, body) = parts.unwrap_or(("", &original));
        let mut front_matter = String::new();
        let mut is_kept = false;
        for line in keys.lines() {
            if !line.starts_with([' ', '-']) {
                is_kept = line.split_once(':').is_some_and(|(key, _)| KEPT_KEYS.contains(&key));
            }
            if is_kept {
                front_matter.extend([line, "\n"]);
            }
        }
        Self { name: name.to_owned(), front_matter, original: body.trim().to_owned() }
    }

    /// `name` is `OWNER/MODEL`, with or without a revision.
    pub fn of_hub_model(name: &str, original: &str) -> Self {
        let mut card = Self::new(name, original);
        card.front_matter += &format!("base_model: {:?}\n", name.split('@').next().unwrap_or_default());
        card
    }

    fn written(&self, removed: &str, left: &str) -> String {
        let Self { front_matter, original, .. } = self;
        let name = plain(&self.name);
        let original = match original.as_str() {
            "" => String::new(),
            text => format!("\n## The original's card\n\nIts figures are of the model without the eraser.\n\n{text}\n"),
        };
        format!(
            "---\n{front_matter}library_name: sentence-transformers\npipeline_tag: sentence-similarity\ntags:\n- unskew\n---\n\n\
             # {name}, with an eraser\n\nunskew added one Dense module to {name}, whose licence this copy keeps. Load it with \
             sentence-transformers, and embed again whatever it is to be compared with.\n\n\
             ## What was removed\n\n{removed}\n## What is left\n\n{left}\n{LIMITS}\n{original}"
        )
    }

    /// For the eraser of one space of a report, which was fitted on `data`.
    pub fn measured(&self, report: &Report, space: &Space, data: &str) -> String {
        let rank = space.eraser.as_ref().map_or(0, |eraser| eraser.rank);
        let fingerprint =
            report.labels.as_ref().map(|labels| format!(" The train rows' fingerprint is {}.", labels.fingerprint));
        let rows = report.source.as_ref().map_or(0, |source| source.rows);
        let removed = [
            format!("The method {} removed {rank} direction(s) of {}.", space.name, summary::erased(report)),
            format!("It was fitted and measured on {rows} texts: {data}.{}", fingerprint.unwrap_or_default()),
        ];
        let mut left = summary::verdict(report, space);
        if space.metrics.is_empty() {
            left.push("Nothing was measured.".to_owned());
        }
        left.extend(report.advice.iter().filter(|advice| advice.space == space.name).map(|advice| advice.text.clone()));
        left.extend(summary::caveats(report));
        self.written(&listed(removed), &listed(left))
    }

    /// For a saved eraser, of which only its file is known.
    pub fn unmeasured(&self, method: &str, rank: usize, classes: &[String], fingerprint: &str) -> String {
        let between =
            if classes.is_empty() { String::new() } else { format!(" between the classes {}", classes.join(", ")) };
        let removed = [
            format!("The method {method} removed {rank} direction(s){between}."),
            format!(
                "It was fitted on vectors with the fingerprint {fingerprint:?}, which the report of that job has too."
            ),
        ];
        self.written(
            &listed(removed),
            &listed(["Nothing was measured on this model. That report says what the eraser left.".to_owned()]),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_licence_is_kept_the_scores_are_not_and_a_label_stays_text() {
        let original = "---\r\nlanguage:\r\n- en\r\nmodel-index:\r\n- name: old\r\nlicense: mit\r\n---\r\n# Old\r\n";
        let card =
            Card::of_hub_model("org/tiny@v2", original).unmeasured("mp", 1, &["<img src=x>\n# a".to_owned()], "00");
        assert!(card.starts_with("---\nlanguage:\n- en\nlicense: mit\nbase_model: \"org/tiny\"\n"), "{card}");
        assert!(
            card.contains(r"\<img src=x\> \# a") && card.ends_with("# Old\n") && !card.contains("name: old"),
            "{card}"
        );
    }

    #[test]
    fn extensions_of_markdown_are_escaped_and_ordinary_punctuation_is_not() {
        assert_eq!(plain("~~x~~ :tada: https://a.org www.a.org"), r"\~\~x\~\~ \:tada: https\://a.org www\.a.org");
        assert_eq!([plain("    - x"), plain("12. x")], [r"\- x", r"12\. x"]);
        assert_eq!(plain("Left: 0.5 (non-linear)."), "Left: 0.5 (non-linear).");
    }
}
