//! A model's list of modules, to be added to and written so that every server reads it.

use serde_json::Value;
use unskew_store::{Error, Object, Result, Store};

use crate::Folder;
use crate::folder::inside;
use crate::modules::{DENSE, DenseConfig, LIST, Module, NORMALIZE, POOLING, TRANSFORMER};
use crate::pooling::{Pooling, PoolingConfig};
use crate::settings::Settings;

const SAVE_FIRST: &str = "save it with sentence-transformers first";

#[derive(Clone)]
pub struct Stack {
    folder: Folder,
    pub modules: Vec<Module>,
    /// The length of the vectors that the last module gives, where its settings tell.
    pub dim: Option<usize>,
}

impl Stack {
    /// A plain transformer gets the modules that sentence-transformers would give it.
    pub fn read(store: &Store, folder: &Folder) -> Result<Self> {
        let listed: Option<Vec<Module>> = folder.optional_json(store, LIST)?;
        let settings = Settings::read(store, folder, listed.as_deref())?;
        let config: Value = folder.optional_json(store, &inside(&settings.home, "config.json"))?.unwrap_or_default();
        let mut stack = Self { folder: folder.clone(), modules: listed.clone().unwrap_or_default(), dim: None };
        if listed.is_none() && settings.is_chat {
            let problem =
                "the model has a chat template and no modules.json, and adding one would turn the template off";
            return Err(Error::input(problem).fix(SAVE_FIRST));
        } else if listed.is_none() {
            stack.add_default_modules(store, &config)?;
        }
        for module in stack.modules.clone() {
            stack.dim = match module.kind() {
                NORMALIZE => stack.dim,
                DENSE => Some(stack.folder.json::<DenseConfig>(store, &module.config())?.out_features),
                POOLING => stack.respell_pooling(store, &module)?,
                _ => None,
            };
        }
        stack.state_length(store, settings, &config)?;
        Ok(stack)
    }

    fn add_default_modules(&mut self, store: &Store, config: &Value) -> Result<()> {
        let width = ["hidden_size", "dim", "d_model", "n_embd"].iter().find_map(|name| config[name].as_u64());
        let width = width.ok_or_else(|| self.folder.lacks(LIST).fix(SAVE_FIRST))? as usize;
        let is_causal = config["architectures"][0].as_str().is_some_and(|name| name.ends_with("ForCausalLM"));
        let pooling = Module::new(POOLING, "1_Pooling");
        let usual = Pooling::usual(is_causal && config["is_causal"] != false);
        self.folder.set_json(store, pooling.config(), &usual.old_config(width))?;
        self.modules = vec![Module::new(TRANSFORMER, ""), pooling];
        Ok(())
    }

    /// Gives a Pooling module the older settings, which text-embeddings-inference needs. Returns its vectors' length.
    fn respell_pooling(&mut self, store: &Store, module: &Module) -> Result<Option<usize>> {
        let config: PoolingConfig = self.folder.json(store, &module.config())?;
        let pooling = Pooling::new(&config)?;
        let Some(width) = config.width() else { return Ok(None) };
        if let Some(old) = pooling.old_config(width) {
            self.folder.set_json(store, module.config(), &old)?;
        }
        Ok(Some(pooling.dim(width)))
    }

    /// text-embeddings-inference needs `max_seq_length` too, which sentence-transformers 6 no longer saves.
    fn state_length(&mut self, store: &Store, settings: Settings, config: &Value) -> Result<()> {
        let positions = config["max_position_embeddings"].as_u64().map(|positions| positions as usize);
        let longest = settings.longest().into_iter().chain(positions).min().filter(|&length| length < 1 << 31);
        let (name, mut json) = settings.file;
        let is_transformer = self.modules.first().is_some_and(|first| first.kind() == TRANSFORMER);
        if let Some(longest) =
            longest.filter(|_| is_transformer && json.get("max_seq_length").is_none_or(Value::is_null))
        {
            json.insert("max_seq_length".to_owned(), longest.into());
            self.folder.set_json(store, name, &json)?;
        }
        Ok(())
    }

    pub fn normalizes(&self) -> bool {
        self.modules.last().is_some_and(|last| last.kind() == NORMALIZE)
    }

    /// Appends a module, in a folder that nothing else has.
    fn push(&mut self, kind: &str) -> Module {
        let is_free = |path: &String| {
            self.modules.iter().all(|module| module.path != *path)
                && self.folder.files.iter().all(|(name, _)| !name.starts_with(path))
        };
        let path = (self.modules.len()..).map(|number| format!("{number}_{kind}")).find(is_free);
        let module = Module::new(kind, &path.unwrap_or_default());
        self.modules.push(module.clone());
        module
    }

    pub fn push_dense(&mut self, store: &Store, (config, weights): (DenseConfig, Object)) -> Result<()> {
        let module = self.push(DENSE);
        self.folder.set(inside(&module.path, "model.safetensors"), weights);
        self.folder.set_json(store, module.config(), &config)
    }

    /// The model, which with `unit_length` ends in Normalize.
    pub fn finish(mut self, store: &Store, unit_length: bool) -> Result<Folder> {
        if unit_length && !self.normalizes() {
            self.push(NORMALIZE);
        }
        for (index, module) in self.modules.iter_mut().enumerate() {
            module.idx = index;
            module.name = index.to_string();
            module.use_old_spelling();
        }
        self.folder.set_json(store, LIST.to_owned(), &self.modules)?;
        Ok(self.folder)
    }
}
