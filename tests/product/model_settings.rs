//! A model is run as sentence-transformers would run it, or refused.

use serde_json::json;

use crate::harness::Folder;
use crate::sentences::{assert_close, change_json, embedded, with_models};

const SETTINGS: &str = "bert/sentence_bert_config.json";

fn with_texts() -> Folder {
    let folder = with_models();
    folder.write("long.txt", "he is the church they are the mosque\n");
    folder.write("start.txt", "he is the\n");
    folder.write("end.txt", "are the mosque\n");
    folder
}

#[test]
fn each_way_to_set_the_length_cuts_a_text_there() {
    let folder = with_texts();
    let [start, end] = ["start.txt", "end.txt"].map(|texts| embedded(&folder, texts, "bert"));
    for (settings, wanted) in [
        (json!({"max_seq_length": 5}), &start),
        (json!({"max_seq_length": 50, "tokenizer_args": {"model_max_length": 5}}), &start),
        (json!({"max_seq_length": 50, "processing_kwargs": {"common": {"max_length": 5, "truncation": true}}}), &start),
        (json!({"processor_kwargs": {"model_max_length": 5, "truncation_side": "left"}}), &end),
    ] {
        folder.write(SETTINGS, settings.to_string());
        assert_close(&embedded(&folder, "long.txt", "bert"), wanted, 1e-6, &settings.to_string());
    }
    std::fs::remove_file(folder.path(SETTINGS)).unwrap();
    for old in ["roberta", "distilbert", "camembert", "albert", "xlm-roberta", "xlnet"] {
        let name = SETTINGS.replace("_bert_", &format!("_{old}_"));
        folder.write(&name, r#"{"max_seq_length": 5}"#);
        assert_close(&embedded(&folder, "long.txt", "bert"), &start, 1e-6, old);
        std::fs::remove_file(folder.path(&name)).unwrap();
    }
    folder.write("end.txt", "he is ".repeat(100_000) + "are the mosque\n");
    folder.write(SETTINGS, json!({"processor_kwargs": {"model_max_length": 5, "truncation_side": "left"}}).to_string());
    assert_close(&embedded(&folder, "end.txt", "bert"), &end, 1e-6, "a huge text");
}

#[test]
fn a_checkpoint_beside_the_weights_is_not_read_and_truncate_dim_keeps_the_first_values() {
    let folder = with_texts();
    let whole = embedded(&folder, "long.txt", "bert");
    folder.write("bert/model_best.safetensors", folder.read("roberta/model.safetensors"));
    change_json(&folder, "bert/config_sentence_transformers.json", |settings| settings["truncate_dim"] = 6.into());
    assert_eq!(embedded(&folder, "long.txt", "bert"), [&whole[0][..6]]);
}

#[test]
fn a_setting_that_is_not_implemented_is_refused() {
    let folder = with_texts();
    let chat = json!({"text": {"method": "forward", "method_output_name": "last_hidden_state"}, "message": {}});
    for (settings, phrase) in [
        (json!({"modality_config": chat}), "chat template"),
        (json!({"transformer_task": "fill-mask"}), "token vectors"),
        (json!({"config_args": {"num_hidden_layers": 1}}), "num_hidden_layers"),
        (json!({"processing_kwargs": {"text": {"add_special_tokens": false}}}), "add_special_tokens"),
        (json!({"document_length": 5}), "document_length"),
        (json!({"max_seq_length": "5"}), "cannot be read"),
    ] {
        folder.write(SETTINGS, settings.to_string());
        folder.refuses("embed long.txt --model bert out.parquet", &[phrase]);
    }
    folder.ok("debias --model distilbert --method mp --metrics none --out out");
    change_json(&folder, "distilbert/tokenizer_config.json", |config| {
        config["chat_template"] = "{{ messages }}".into()
    });
    folder.refuses("embed long.txt --model distilbert out.parquet", &["chat template"]);
    folder.refuses("fold out/mp/eraser.safetensors distilbert folded", &["chat template", "save it with"]);
}
