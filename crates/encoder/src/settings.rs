//! The settings of a model's first module: `sentence_bert_config.json`, and `tokenizer_config.json` beneath it.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value, json};
use unskew_store::{Error, Result, Store};

use crate::Folder;
use crate::folder::inside;
use crate::modules::Module;
use crate::network::unsupported;

/// Early releases of sentence-transformers named the file after the architecture. The first that is not empty counts.
const ARCHITECTURES: [&str; 7] = ["bert", "roberta", "distilbert", "camembert", "albert", "xlm-roberta", "xlnet"];
const TOKENIZER: &str = "tokenizer_config.json";
/// Arguments of `from_pretrained` and of the tokenizer's call that change no more than rounding and speed.
const HARMLESS: [&str; 8] = [
    "trust_remote_code",
    "dtype",
    "torch_dtype",
    "attn_implementation",
    "add_pooling_layer",
    "use_cache",
    "padding",
    "pad_to_multiple_of",
];

type Arguments = Map<String, Value>;

#[derive(Default, Deserialize)]
#[serde(default)]
struct TransformerConfig {
    max_seq_length: Option<f64>,
    do_lower_case: Option<bool>,
    transformer_task: Option<String>,
    modality_config: Option<Arguments>,
    module_output_name: Option<String>,
    processing_kwargs: ProcessingConfig,
    #[serde(alias = "tokenizer_args")]
    processor_kwargs: Arguments,
    #[serde(alias = "model_args")]
    model_kwargs: Arguments,
    #[serde(alias = "config_args")]
    config_kwargs: Arguments,
    #[serde(rename = "unpad_inputs")]
    _unpad_inputs: IgnoredAny,
    #[serde(flatten)]
    unknown: Arguments,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ProcessingConfig {
    text: CallConfig,
    common: CallConfig,
}

#[derive(Default, Deserialize)]
struct CallConfig {
    max_length: Option<f64>,
    #[serde(flatten)]
    unknown: Arguments,
}

/// Where these differ from `tokenizer.json`, transformers follows these.
#[derive(Deserialize)]
pub struct TokenizerConfig {
    pub tokenizer_class: Option<String>,
    pub do_lower_case: Option<bool>,
    pub strip_accents: Option<bool>,
    pub tokenize_chinese_chars: Option<bool>,
    pub add_prefix_space: Option<bool>,
    pub truncation_side: Option<String>,
    pub split_special_tokens: Option<bool>,
    model_max_length: Option<f64>,
    chat_template: Option<IgnoredAny>,
}

pub struct Settings {
    /// The folder of the transformer's files, which is usually the model's own.
    pub home: String,
    /// The name of the file, and what it holds.
    pub file: (String, Arguments),
    pub tokenizer: TokenizerConfig,
    /// Whether sentence-transformers puts each text in the tokenizer's chat template.
    pub is_chat: bool,
    transformer: TransformerConfig,
}

impl Settings {
    /// Without `modules`, sentence-transformers reads only the tokenizer's settings.
    pub fn read(store: &Store, folder: &Folder, modules: Option<&[Module]>) -> Result<Self> {
        let home = modules.and_then(<[Module]>::first).map(|first| first.path.clone()).unwrap_or_default();
        let names = ARCHITECTURES.map(|architecture| inside(&home, &format!("sentence_{architecture}_config.json")));
        let mut file = (names[0].clone(), Arguments::new());
        for name in names.into_iter().filter(|_| modules.is_some()) {
            if let Some(found) = folder.optional_json::<Arguments>(store, &name)?.filter(|found| !found.is_empty()) {
                file = (name, found);
                break;
            }
        }
        let transformer = TransformerConfig::deserialize(&file.1).map_err(|cause| folder.malformed(&file.0, cause))?;
        let mut tokenizer: Arguments = folder.optional_json(store, &inside(&home, TOKENIZER))?.unwrap_or_default();
        tokenizer.extend(transformer.max_seq_length.map(|length| ("model_max_length".to_owned(), length.into())));
        tokenizer.extend(transformer.processor_kwargs.clone());
        let tokenizer = TokenizerConfig::deserialize(&tokenizer).map_err(|cause| folder.malformed(TOKENIZER, cause))?;
        let is_chat = match modules {
            Some(_) => transformer.modality_config.as_ref().is_some_and(|config| config.contains_key("message")),
            None => tokenizer.chat_template.is_some() || folder.file("chat_template.jinja").is_some(),
        };
        Ok(Self { home, file, tokenizer, is_chat, transformer })
    }

    /// The most tokens of a text, if the settings limit that.
    pub fn longest(&self) -> Option<usize> {
        let ProcessingConfig { text, common } = &self.transformer.processing_kwargs;
        text.max_length.or(common.max_length).or(self.tokenizer.model_max_length).map(|length| length as usize)
    }

    /// Whether texts are put in lower case, whatever the tokenizer does.
    pub fn is_lower_case(&self) -> bool {
        self.transformer.do_lower_case == Some(true)
    }

    /// Fails on a setting that changes the vectors, and that we do not implement.
    pub fn check_runnable(&self) -> Result<()> {
        let own = &self.transformer;
        let of_tokens = json!({"method": "forward", "method_output_name": "last_hidden_state"});
        let is_other = |setting: &Option<String>, usual: &str| setting.as_ref().is_some_and(|value| value != usual);
        let ProcessingConfig { text, common } = &own.processing_kwargs;
        let arguments = [&own.unknown, &own.model_kwargs, &own.config_kwargs, &text.unknown, &common.unknown];
        let is_harmless = |(name, value): &(&String, &Value)| {
            value.is_null() || HARMLESS.contains(&name.as_str()) || (*name == "truncation" && *value == true)
        };
        if self.is_chat {
            Err(unsupported("a model that puts each text in a chat template"))
        } else if is_other(&own.transformer_task, "feature-extraction")
            || is_other(&own.module_output_name, "token_embeddings")
            || own.modality_config.as_ref().is_some_and(|config| config.get("text") != Some(&of_tokens))
        {
            Err(unsupported("a transformer whose output is not its last layer's token vectors"))
        } else if let Some((name, _)) = arguments.into_iter().flatten().find(|argument| !is_harmless(argument)) {
            Err(unsupported(format!("a model with the setting {name:?} in its {}", self.file.0)))
        } else {
            Ok(())
        }
    }
}

/// Fails for a model that scores pairs of texts, and was saved before sentence-transformers recorded that.
pub fn refuse_reranker(store: &Store, folder: &Folder) -> Result<()> {
    let config: Value = folder.optional_json(store, "config.json")?.unwrap_or_default();
    let has_one_score = config["id2label"].as_object().is_some_and(|labels| labels.len() == 1);
    let is_marked =
        ["sbert_ce_default_activation_function", "sentence_transformers"].iter().any(|key| !config[key].is_null());
    let is_classifier =
        config["architectures"][0].as_str().is_some_and(|name| name.ends_with("ForSequenceClassification"));
    if is_classifier && (has_one_score || is_marked) {
        return Err(Error::input(
            "the model is a cross-encoder (a reranker), which scores pairs and gives no vector for a text",
        ));
    }
    Ok(())
}
