//! Short ways to write a spec. Every field is public too, for what these leave out.

use crate::v1::job_spec::Kind;
use crate::v1::{
    Apply, Convert, Debias, Embed, Evaluate, Evaluation, Fold, GloveDebias, GloveTrain, Inspect, JobSpec, Labels,
    Neighbours, Source,
};

impl From<&str> for Source {
    fn from(url: &str) -> Self {
        Self { url: url.to_owned(), ..Self::default() }
    }
}

impl Labels {
    /// The rows nearest each of two words, and a neutral class.
    pub fn axis(first: &str, second: &str) -> Self {
        Self { axis: vec![first.to_owned(), second.to_owned()], ..Self::default() }
    }

    /// A table of `token` and `label`.
    pub fn file(url: &str) -> Self {
        Self { file: url.to_owned(), ..Self::default() }
    }

    /// A column of the source.
    pub fn column(name: &str) -> Self {
        Self { label_column: name.to_owned(), ..Self::default() }
    }
}

macro_rules! evaluated {
    ($($job:ident),*) => {$(
        impl $job {
            pub fn new(source: impl Into<Source>, out: &str) -> Self {
                Self { source: Some(source.into()), out: out.to_owned(), ..Self::default() }
            }

            pub fn labels(self, labels: Labels) -> Self {
                Self { labels: Some(labels), ..self }
            }

            /// Makes the source a table of texts for this sentence model. With an empty URL, they are built in.
            pub fn model(self, url: &str) -> Self {
                Self { model: url.to_owned(), ..self }
            }

            /// Limits the metrics to these families, or to `["none"]`.
            pub fn metrics(mut self, families: &[&str]) -> Self {
                self.measured().metrics = families.iter().map(|&family| family.to_owned()).collect();
                self
            }

            /// Adds a gate, such as `linear_probe/fresh_accuracy>0.4`.
            pub fn fail_if(mut self, condition: &str) -> Self {
                self.measured().fail_if.push(condition.to_owned());
                self
            }

            /// Compares with an earlier `report.json`.
            pub fn baseline(mut self, url: &str) -> Self {
                self.measured().baseline = url.to_owned();
                self
            }

            fn measured(&mut self) -> &mut Evaluation {
                self.evaluation.get_or_insert_default()
            }
        }
    )*};
}
evaluated!(Debias, Evaluate);

impl Debias {
    /// Adds a method. Several are compared on one split.
    pub fn method(mut self, name: &str) -> Self {
        self.methods.push(name.to_owned());
        self
    }
}

impl Evaluate {
    /// Adds a saved eraser to measure.
    pub fn eraser(mut self, url: &str) -> Self {
        self.erasers.push(url.to_owned());
        self
    }
}

impl Apply {
    pub fn new(eraser: &str, source: impl Into<Source>, dest: &str) -> Self {
        Self { eraser: eraser.to_owned(), source: Some(source.into()), dest: dest.to_owned() }
    }
}

impl Fold {
    pub fn new(eraser: &str, model: &str, dest: &str) -> Self {
        Self { eraser: eraser.to_owned(), model: model.to_owned(), dest: dest.to_owned() }
    }
}

impl Convert {
    pub fn new(source: impl Into<Source>, dest: &str) -> Self {
        Self { source: Some(source.into()), dest: dest.to_owned() }
    }
}

macro_rules! kinds {
    ($($job:ident),*) => {$(
        impl From<$job> for JobSpec {
            fn from(job: $job) -> Self {
                Self { kind: Some(Kind::$job(job)), ..Self::default() }
            }
        }
    )*};
}
kinds!(Debias, Evaluate, Apply, Convert, Inspect, Neighbours, Embed, Fold, GloveTrain, GloveDebias);
