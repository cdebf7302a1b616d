//! Errors that several readers give.

use unskew_core::message::{argument_with, message};
use unskew_core::{Error, Result, contain_panic};

pub(crate) fn pickle() -> Error {
    Error::input("this is a Python pickle, such as a gensim or PyTorch model, and opening one can run code")
        .fix("export it with gensim's save_word2vec_format, or as safetensors")
}

pub(crate) fn not_utf8() -> Error {
    Error::input("the text is not UTF-8")
        .fix(message!["name its encoding, as in ", argument_with("encoding", "windows-1252")])
}

/// Runs the decoding of a user's file, where what a library rejects is the file's fault.
pub(crate) fn reading<T>(decode: impl FnOnce() -> Result<T>) -> Result<T> {
    contain_panic(Error::bug, decode).map_err(Error::blaming_the_file)
}

pub(crate) fn several_vectors() -> Error {
    Error::input("the line holds several vectors").fix("put each on a line of its own")
}
