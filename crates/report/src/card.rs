//! The card of a changed model: how to load it and check a server, what was removed, and what is left.

use unskew::v1::{Report, Space};

use crate::markdown::{listed, plain};
use crate::summary;

/// Who keeps an eraser that is in Dense modules.
pub const DENSE_LOADERS: &str = "Only sentence-transformers, text-embeddings-inference on candle, vLLM and infinity on torch \
    apply those. AutoModel, ONNX exports, fastembed, Ollama and llama.cpp give the unerased vectors, with no message";

/// The keys of the original's front matter that stay true of the copy. Its scores do not.
const KEPT_KEYS: [&str; 4] = ["license", "license_name", "license_link", "language"];
const LIMITS: &str = "**Names still move a ranking**, and only removing them from the texts stops that. Erasure guarantees \
    nothing against a stronger reader, removes only what its labels or words capture, and can make a task less fair. Classes \
    leave out people who fit none of them.";
const MODEL_LINE: &str = "MODEL = \".\"  # This folder, or its name on the hub. Not the original's name.";

/// Where in a model the change is.
#[derive(Clone, Copy, PartialEq)]
pub enum Holder {
    TokenTable,
    LastLayer,
    AddedLayer,
    Modules,
}

/// What running the changed model showed.
pub struct Check {
    pub sentence: &'static str,
    pub vector: Vec<f32>,
    /// Between that and the original's vector.
    pub original_cosine: f64,
    /// `mean` or `cls`, if that is all that `AutoModel` lacks, length aside.
    pub pooling: Option<String>,
    pub normalizes: bool,
    pub longest: usize,
}

pub struct Card {
    name: String,
    front_matter: String,
    original: String,
    holder: Holder,
    check: Option<Check>,
    tied_words: Vec<String>,
}

/// A card without its code, which would load the original. A citation stays.
fn without_code(card: &str) -> String {
    const LEFT_OUT: &str = "*(Code for the original is left out.)*\n";
    let mut kept = String::new();
    let mut lines = card.lines();
    while let Some(line) = lines.next() {
        if let Some(fence) = ["```", "~~~"].into_iter().find(|fence| line.trim_start().starts_with(fence)) {
            let code =
                lines.by_ref().take_while(|line| !line.trim_start().starts_with(fence)).collect::<Vec<_>>().join("\n");
            kept += &if code.trim_start().starts_with('@') {
                format!("```bibtex\n{code}\n```\n")
            } else {
                LEFT_OUT.to_owned()
            };
        } else if ["from_pretrained(", "SentenceTransformer("].iter().any(|call| line.contains(call)) {
            kept += LEFT_OUT;
        } else {
            kept.extend([line, "\n"]);
        }
    }
    kept
}

impl Card {
    /// `original` is the card of the model that is copied, and may be empty.
    pub fn new(name: &str, original: &str, holder: Holder, check: Option<Check>) -> Self {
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
        let original = without_code(body.trim());
        Self { name: name.to_owned(), front_matter, original, holder, check, tied_words: Vec::new() }
    }

    /// Its name is `OWNER/MODEL`, with or without a revision.
    pub fn on_hub(mut self) -> Self {
        self.front_matter += &format!("base_model: {:?}\n", self.name.split('@').next().unwrap_or_default());
        self
    }

    /// Some words that the model cannot tell apart.
    pub fn with_tied_words(self, words: &[String]) -> Self {
        Self { tied_words: words.to_vec(), ..self }
    }

    fn opening(&self) -> String {
        const KEPT: &str = "so every loader and export keeps it. The layers before it still encode the attribute.";
        let name = plain(&self.name);
        let change = match self.holder {
            Holder::TokenTable => "The change is in the token table, so every loader and export keeps it.".to_owned(),
            Holder::LastLayer => format!("The eraser is in the last layer's weights, {KEPT}"),
            Holder::AddedLayer => format!("The eraser is one more layer of the transformer, {KEPT}"),
            Holder::Modules => format!("**The eraser is in Dense modules. {DENSE_LOADERS}.**"),
        };
        format!(
            "# {name}, edited by unskew\n\n{change}\n\nThis is a copy of {name}, whose licence it keeps. Its vectors differ \
             from the original's, so embed again whatever they are to be compared with.\n"
        )
    }

    fn usage(&self) -> String {
        let sentence = self.check.as_ref().map_or("She is a surgeon.", |check| check.sentence);
        let mut text = format!(
            "```python\nfrom sentence_transformers import SentenceTransformer\n\n{MODEL_LINE}\n\
             vector = SentenceTransformer(MODEL).encode({sentence:?})\n```\n"
        );
        if let Some(Check { pooling: Some(pooling), normalizes, longest, .. }) = &self.check {
            let pooled = if pooling == "cls" { "[0, 0]" } else { "[0].mean(0)" };
            let scaled = if *normalizes { "vector /= vector.norm()\n" } else { "" };
            text += &format!(
                "\nOr with transformers alone:\n\n```python\nfrom transformers import AutoModel, AutoTokenizer\n\n{MODEL_LINE}\n\
                 tokenizer = AutoTokenizer.from_pretrained(MODEL)\n\
                 tokens = tokenizer({sentence:?}, truncation=True, max_length={longest}, return_tensors=\"pt\")\n\
                 vector = AutoModel.from_pretrained(MODEL)(**tokens).last_hidden_state.detach(){pooled}\n{scaled}```\n"
            );
        }
        text
    }

    fn server_check(&self) -> String {
        let mut text = String::new();
        if let [first, second, ..] = &self.tied_words[..] {
            let [first, second] = [first, second].map(|word| plain(word));
            text += &format!("“The word is {first}.” and “The word is {second}.” must get the same vector.\n\n");
        }
        let Some(Check { sentence, vector, original_cosine, .. }) = &self.check else {
            return text + "unskew cannot run this model, so there is no expected vector to compare with.\n";
        };
        let lines =
            vector.chunks(8).map(|line| line.iter().map(|value| format!("{value:.5}")).collect::<Vec<_>>().join(", "));
        text + &format!(
            "The vector of “{sentence}” must have a cosine of at least 0.9999 to the one below, in f32. The original's has \
             {original_cosine:.4}.\n\n<details><summary>The expected vector</summary>\n\n```json\n[{}]\n```\n\n</details>\n",
            lines.collect::<Vec<_>>().join(",\n ")
        )
    }

    fn written(&self, removed: &str, left: &str) -> String {
        let original = match self.original.trim() {
            "" => String::new(),
            text => format!("\n## The original's card\n\nIts figures are of the model before the change.\n\n{text}\n"),
        };
        format!(
            "---\n{}library_name: sentence-transformers\npipeline_tag: sentence-similarity\ntags:\n- unskew\n---\n\n{}\n\
             ## What is left\n\n{left}\n{LIMITS}\n\n## What was removed\n\n{removed}\n## Use it\n\n{}\n## Check a server\n\n{}{original}",
            self.front_matter,
            self.opening(),
            self.usage(),
            self.server_check(),
        )
    }

    /// For the method of this name in a report.
    pub fn of_report(&self, report: &Report, method: &str) -> String {
        let space = report.space(method).cloned().unwrap_or_default();
        self.written(&listed(removed(report, &space)), &left(report, &space))
    }

    /// For a saved eraser, of which only its file is known.
    pub fn of_saved_eraser(&self, method: &str, rank: usize, classes: &[String], fingerprint: &str) -> String {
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
            "Nothing was measured on this model. The report of the eraser's job says what it left.\n",
        )
    }
}

/// The texts that a job measured.
fn texts(report: &Report) -> String {
    let rows = report.source.as_ref().map_or(0, |source| source.rows);
    let file = report.provenance.as_ref().and_then(|made| made.source_url.trim_end_matches('/').rsplit('/').next());
    let file = file.unwrap_or_default();
    match &report.encoder {
        Some(encoder) if encoder.built_in => {
            format!("{rows} of unskew's built-in sentences, made from templates for he, she and they")
        }
        Some(encoder) if encoder.swapped => format!("{rows} versions of the texts in {file}, with words swapped"),
        _ => format!("{rows} texts of {file}"),
    }
}

fn removed(report: &Report, space: &Space) -> Vec<String> {
    let eraser = space.eraser.clone().unwrap_or_default();
    if eraser.edits_tokens {
        // The notes name only the first few.
        let untied = (eraser.untied.len() > 5).then(|| format!("Not tied: {}.", eraser.untied.join(", ")));
        let tied = "The method tie gave swapped words one row of the token table, so texts that differ only in those get one vector.";
        return [tied.to_owned()].into_iter().chain(summary::notes(space)).chain(untied).collect();
    }
    let fingerprint =
        report.labels.iter().map(|labels| format!("The train rows' fingerprint is {}.", labels.fingerprint));
    let removed =
        format!("The method {} removed {} direction(s) of {}.", space.name, eraser.rank, summary::erased(report));
    [removed, format!("It was fitted on the train split of {}.", texts(report))]
        .into_iter()
        .chain(fingerprint)
        .collect()
}

fn left(report: &Report, space: &Space) -> String {
    if space.metrics.is_empty() {
        return "**The job measured nothing**, so how much is left is not known.\n".to_owned();
    }
    let names = summary::names_sentence(report, space);
    let mut figures = summary::verdict(report, space);
    figures.extend(report.advice.iter().filter(|advice| advice.space == space.name).map(|advice| advice.text.clone()));
    let (texts, caveats) = (plain(&texts(report)), listed(summary::caveats(report)));
    if report.encoder.as_ref().is_none_or(|encoder| !encoder.swapped) {
        return format!("Measured on the test split of {texts}:\n\n{}{caveats}", listed(figures));
    }
    figures.retain(|figure| Some(figure) != names.as_ref());
    let names = names.map(|sentence| format!("With names that the method never saw:\n\n{}\n", listed([sentence])));
    format!(
        "**It was not measured on real labelled text**, where a topic still gives the attribute away.\n\n{}{caveats}\n\
         <details><summary>Figures from templates or swapped words, which say little about real text</summary>\n\n\
         They are of {texts}.\n\n{}\n</details>\n",
        names.unwrap_or_default(),
        listed(figures)
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_licence_and_citation_are_kept_the_scores_and_code_are_not_and_a_label_stays_text() {
        let original = "---\r\nlanguage:\r\n- en\r\nmodel-index:\r\n- name: old\r\nlicense: mit\r\n---\r\n\
            ```python\r\nload('org/tiny')\r\n```\r\n    SentenceTransformer('org/tiny')\r\n```\r\n@misc{tiny}\r\n```\r\n# Old\r\n";
        let card = Card::new("org/tiny@v2", original, Holder::Modules, None).on_hub();
        let card = card.of_saved_eraser("mp", 1, &["<img src=x>\n# a".to_owned()], "00");
        assert!(card.starts_with("---\nlanguage:\n- en\nlicense: mit\nbase_model: \"org/tiny\"\n"), "{card}");
        assert!(card.contains(r"\<img src=x\> \# a") && card.ends_with("@misc{tiny}\n```\n# Old\n"), "{card}");
        assert!(!card.contains("name: old") && !card.contains("'org/tiny'"), "{card}");
        assert!(card.find("Ollama") < card.find("## "), "{card}");
    }
}
