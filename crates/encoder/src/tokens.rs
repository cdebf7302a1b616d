//! From a text to as many tokens as the model takes.

use tokenizers::{Encoding, PostProcessor, TruncationDirection};
use unskew_store::{Error, Result, Store};

use crate::Folder;
use crate::settings::Settings;
use crate::tokenizer::{self, Tokenizer, untokenised};

/// More than most tokens have, so that the first cut of a text is usually long enough.
const BYTES_A_TOKEN: usize = 8;
/// A cut can change the tokens just before it, so it must lie this many beyond the last that is kept.
const SPARE_TOKENS: usize = 128;

pub struct Tokens {
    tokenizer: Tokenizer,
    /// The most tokens of a text's own, without the special ones.
    room: usize,
    prompt: String,
    /// Whether a long text loses its start, and not its end.
    keeps_end: bool,
}

impl Tokens {
    pub fn load(store: &Store, folder: &Folder, settings: &Settings, longest: usize, prompt: String) -> Result<Self> {
        let (tokenizer, keeps_end) = tokenizer::load(store, folder, settings)?;
        let special = tokenizer.get_post_processor().map_or(0, |processor| processor.added_tokens(false));
        let room = longest.checked_sub(special).filter(|&room| room > 0);
        let room = room
            .ok_or_else(|| Error::input(format!("the model takes {longest} tokens, which leaves none for a text")))?;
        Ok(Self { tokenizer, room, prompt, keeps_end })
    }

    /// So many bytes of the end of a text that is kept.
    fn kept_bytes<'a>(&self, text: &'a str, bytes: usize) -> &'a str {
        match self.keeps_end {
            true => &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..],
            false => &text[..text.floor_char_boundary(bytes)],
        }
    }

    /// The same with the rest of the word that they cut, since a unigram model splits a word by all of it.
    fn whole_words<'a>(&self, text: &'a str, bytes: usize) -> &'a str {
        let kept = self.kept_bytes(text, bytes).len();
        let rest = match self.keeps_end {
            true => text[..text.len() - kept].rsplit(char::is_whitespace).next(),
            false => text[kept..].split(char::is_whitespace).next(),
        };
        self.kept_bytes(text, kept + rest.map_or(0, str::len))
    }

    fn own_tokens(&self, text: &str) -> Result<Encoding> {
        tokenizer::encode(&self.tokenizer, &format!("{}{text}", self.prompt))
    }

    /// A text's tokens, and whether it was cut. Only as much of it is read as can matter.
    pub fn of(&self, text: &str) -> Result<(Vec<u32>, bool)> {
        let mut bytes = (self.room + SPARE_TOKENS) * BYTES_A_TOKEN;
        // Blanks, or one unknown word, can be any length without adding a token.
        let most = self.kept_bytes(text, 64 * bytes);
        let mut read = self.whole_words(most, bytes);
        let mut encoding = self.own_tokens(read)?;
        while read.len() < most.len() && encoding.len() < self.room + SPARE_TOKENS {
            bytes *= 4;
            read = self.whole_words(most, bytes);
            encoding = self.own_tokens(read)?;
        }
        let is_cut = encoding.len() > self.room || read.len() < text.len();
        encoding.truncate(
            self.room,
            0,
            if self.keeps_end { TruncationDirection::Left } else { TruncationDirection::Right },
        );
        encoding.take_overflowing();
        let whole = self.tokenizer.post_process(encoding, None, true).map_err(untokenised)?;
        Ok((whole.get_ids().to_vec(), is_cut))
    }

    /// How many of a text's first tokens are the prompt's, or stand before it.
    pub fn prompt_length(&self) -> Result<usize> {
        if self.prompt.is_empty() {
            return Ok(0);
        }
        let alone = self.tokenizer.post_process(self.own_tokens("")?, None, true).map_err(untokenised)?;
        Ok(alone.len() - usize::from(alone.get_special_tokens_mask().last() == Some(&1)))
    }
}

#[cfg(test)]
mod tests {
    use tokenizers::models::unigram::Unigram;

    use super::*;

    #[test]
    fn a_long_word_keeps_the_tokens_that_it_has_when_read_whole() {
        // What is left over from the triples comes first, so the first token depends on the word's length.
        let pieces = [("?", 0.0), ("<", -1.0), ("<x", -1.0), ("<xx", -1.0), ("xxx", -1.0)];
        let model = Unigram::from(pieces.map(|(piece, score)| (piece.into(), score)).to_vec(), Some(0), false).unwrap();
        let tokens =
            Tokens { tokenizer: Tokenizer::new(model.into()), room: 4, prompt: String::new(), keeps_end: false };
        for (length, first) in [(3000, 1), (3001, 2), (3002, 3)] {
            let word = format!("<{}", "x".repeat(length));
            assert_eq!(tokens.of(&word).unwrap(), (vec![first, 4, 4, 4], true));
        }
    }
}
