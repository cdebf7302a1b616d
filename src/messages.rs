//! Questions that are often asked of the messages.

use crate::v1::job_spec::Kind;
use crate::v1::{JobState, Metric, Report, Space};

impl JobState {
    /// Whether the job will never change again.
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed | Self::Cancelled)
    }
}

impl Kind {
    /// The name of its field in a `JobSpec`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Debias(_) => "debias",
            Self::Evaluate(_) => "evaluate",
            Self::Apply(_) => "apply",
            Self::Convert(_) => "convert",
            Self::Inspect(_) => "inspect",
            Self::Neighbours(_) => "neighbours",
            Self::Embed(_) => "embed",
            Self::Fold(_) => "fold",
            Self::GloveTrain(_) => "glove_train",
            Self::GloveDebias(_) => "glove_debias",
        }
    }
}

impl Space {
    pub fn find(&self, metric: &str) -> Option<&Metric> {
        self.metrics.iter().find(|own| own.name == metric)
    }

    /// The value of a metric such as `linear_probe/fresh_accuracy`.
    pub fn metric(&self, metric: &str) -> Option<f64> {
        self.find(metric)?.value
    }
}

impl Report {
    pub fn space(&self, name: &str) -> Option<&Space> {
        self.spaces.iter().find(|space| space.name == name)
    }

    /// The value of a metric in a space such as `original` or `mp`.
    pub fn metric(&self, space: &str, metric: &str) -> Option<f64> {
        self.space(space)?.metric(metric)
    }

    pub fn gate_tripped(&self) -> bool {
        self.gates.iter().any(|gate| gate.tripped)
    }
}
