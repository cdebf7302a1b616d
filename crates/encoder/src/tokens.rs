//! From a text to as many tokens as the model takes.

use tokenizers::{
    DecoderWrapper, Encoding, ModelWrapper, PostProcessor, PostProcessorWrapper, PreTokenizerWrapper, Token,
    TokenizerImpl, TruncationDirection,
};
use unskew_store::{Error, Result, Store, contain_panic, limits};

use crate::Folder;
use crate::normalizer::{BoundedNormalizer, within_limit};

type Tokenizer =
    TokenizerImpl<ModelWrapper, BoundedNormalizer, PreTokenizerWrapper, PostProcessorWrapper, DecoderWrapper>;

/// More than most tokens have, so that the first cut of a text is usually long enough.
const BYTES_A_TOKEN: usize = 8;
/// A cut can change the tokens just before it, so it must lie this many beyond the last that is kept.
const SPARE_TOKENS: usize = 128;
/// Of a pre-tokenizer's steps that can each double a text, or more. Real tokenizers have one.
const MOST_LENGTHENING_STEPS: usize = 2;

pub struct Tokens {
    tokenizer: Tokenizer,
    /// The most tokens of a text's own, without the special ones.
    room: usize,
    prompt: String,
    is_lower_case: bool,
}

fn untokenised(cause: tokenizers::Error) -> Error {
    Error::input(format!("the model's tokenizer fails on a text ({cause})"))
}

/// The first bytes of a text and the rest of the word that they end in, since a unigram model splits a word by all of it.
fn whole_words(text: &str, bytes: usize) -> &str {
    let end = text.floor_char_boundary(bytes);
    let word = text[end..].split(char::is_whitespace).next().unwrap_or_default();
    &text[..end + word.len()]
}

fn lengthening_steps(pre_tokenizer: &PreTokenizerWrapper) -> usize {
    match pre_tokenizer {
        PreTokenizerWrapper::Sequence(steps) => steps.as_ref().iter().map(lengthening_steps).sum(),
        PreTokenizerWrapper::ByteLevel(_) | PreTokenizerWrapper::Metaspace(_) => 1,
        _ => 0,
    }
}

/// Refuses a tokenizer whose steps after the normaliser could multiply a text's length.
fn parse(text: &str) -> tokenizers::Result<Tokenizer> {
    let mut tokenizer: Tokenizer = text.parse()?;
    tokenizer.with_padding(None).with_truncation(None)?;
    if tokenizer.get_pre_tokenizer().map_or(0, lengthening_steps) > MOST_LENGTHENING_STEPS {
        let limit = MOST_LENGTHENING_STEPS;
        return Err(format!("its pre-tokenizer is over the limit of {limit} ByteLevel or Metaspace steps").into());
    }
    let one_token = Encoding::from_tokens(vec![Token::new(0, String::new(), (0, 0))], 0);
    if tokenizer.post_process(one_token, None, false)?.len() > 1 {
        return Err("its post-processor repeats the text".into());
    }
    Ok(tokenizer)
}

impl Tokens {
    pub fn load(
        store: &Store,
        folder: &Folder,
        name: &str,
        longest: usize,
        prompt: String,
        is_lower_case: bool,
    ) -> Result<Self> {
        let malformed = |cause: String| Error::input(format!("its {name} cannot be read ({cause})"));
        let text = folder.text_within(store, name, limits::TOKENIZER_BYTES)?.ok_or_else(|| folder.lacks(name))?;
        // The library panics on a damaged table of characters.
        let tokenizer = contain_panic(Error::input, || parse(&text).map_err(|cause| malformed(cause.to_string())))?;
        let special = tokenizer.get_post_processor().map_or(0, |processor| processor.added_tokens(false));
        let room = longest.checked_sub(special).filter(|&room| room > 0);
        let room = room
            .ok_or_else(|| Error::input(format!("the model takes {longest} tokens, which leaves none for a text")))?;
        Ok(Self { tokenizer, room, prompt, is_lower_case })
    }

    fn own_tokens(&self, text: &str) -> Result<Encoding> {
        let prompted = format!("{}{text}", self.prompt);
        let cased = if self.is_lower_case { prompted.to_lowercase() } else { prompted };
        within_limit(|| self.tokenizer.encode_fast(cased, false)).map_err(untokenised)
    }

    /// A text's tokens, and whether it was cut. Only as much of it is read as can matter.
    pub fn of(&self, text: &str) -> Result<(Vec<u32>, bool)> {
        let mut bytes = (self.room + SPARE_TOKENS) * BYTES_A_TOKEN;
        // Blanks, or one unknown word, can be any length without adding a token.
        let most = &text[..text.floor_char_boundary(64 * bytes)];
        let mut read = whole_words(most, bytes);
        let mut encoding = self.own_tokens(read)?;
        while read.len() < most.len() && encoding.len() < self.room + SPARE_TOKENS {
            bytes *= 4;
            read = whole_words(most, bytes);
            encoding = self.own_tokens(read)?;
        }
        let is_cut = encoding.len() > self.room || read.len() < text.len();
        encoding.truncate(self.room, 0, TruncationDirection::Right);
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
            Tokens { tokenizer: Tokenizer::new(model.into()), room: 4, prompt: String::new(), is_lower_case: false };
        for (length, first) in [(3000, 1), (3001, 2), (3002, 3)] {
            let word = format!("<{}", "x".repeat(length));
            assert_eq!(tokens.of(&word).unwrap(), (vec![first, 4, 4, 4], true));
        }
    }
}
