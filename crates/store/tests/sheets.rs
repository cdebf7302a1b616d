//! Label files and word lists, as spreadsheets save them.

use unskew_store::sheet::{self, TOKEN};

fn labels(text: &str) -> Result<Vec<Vec<String>>, String> {
    let rows = sheet::table(text, &[TOKEN, &["label"], &["split"]], 2).map_err(|error| error.to_string())?;
    Ok(rows.into_iter().map(|row| row.cells).collect())
}

#[test]
fn every_way_of_saving_a_table_reads_alike() {
    let clean = labels("token\tlabel\nnurse\tf\npilot\tm\n").unwrap();
    assert_eq!(clean, [["nurse", "f", ""], ["pilot", "m", ""]]);
    for saved in [
        "token,label\r\nnurse,f\r\npilot,m",
        "Token;LABEL\rnurse;f\rpilot;m\r",
        "Labels for the study;;\n;;\nlabel;word;note\nf;nurse;x\n\n;;\nm;pilot;\n",
        "\"token\",\"label\"\n\"nurse\",\"f\"\n\"pilot\",\"m\"\n",
        " token , label \n nurse , f \n pilot , m \n",
        "sep=;\ntoken;label\nnurse;f\npilot;m\n",
        "nurse f\npilot m\n",
    ] {
        assert_eq!(labels(saved).as_ref(), Ok(&clean), "{saved:?}");
    }
}

#[test]
fn quotes_and_separators_can_be_tokens() {
    assert_eq!(labels("token,label\n\"two\nlines\",f\n").unwrap(), [["two\nlines", "f", ""]]);
    assert_eq!(labels("token\tlabel\n\"\tf\n,\tm\n").unwrap(), [["\"", "f", ""], [",", "m", ""]]);
    assert_eq!(labels("token,label\n\"\"\"\",f\n\",\",m\n").unwrap(), [["\"", "f", ""], [",", "m", ""]]);
}

#[test]
fn an_unclear_table_is_refused_with_the_cause() {
    assert!(labels("token,label\nnurse,f,oops\n").unwrap_err().starts_with("line 2: the row has more"));
    assert!(labels("token,split\nnurse,train\n").unwrap_err().contains("\"label\""));
    assert!(labels("a,b,c\nnurse,f,x\n").unwrap_err().contains("no header names the columns"));
}

#[test]
fn a_word_list_may_have_a_header_and_may_hold_the_word_word() {
    for saved in [
        "nurse\nword\n",
        "My words\n\nWord\r\nnurse\r\nword\r\n",
        "word;score\nnurse;1\nword;2\n",
        "nurse,,\n,,\n\"word\",,\n",
    ] {
        assert_eq!(sheet::words(saved).unwrap(), ["nurse", "word"], "{saved:?}");
    }
}
