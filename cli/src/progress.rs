//! A progress bar, on a terminal only.

use std::time::Duration;

use indicatif::{HumanDuration, ProgressBar, ProgressFinish, ProgressStyle};
use unskew::v1::Progress;

pub struct Bar(ProgressBar);

impl Bar {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{spinner} {msg:28} {bar:24} {pos}/{len} shards  {elapsed}{prefix}");
        let bar = ProgressBar::new(0)
            .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
            .with_finish(ProgressFinish::AndClear);
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(100));
        }
        Self(bar)
    }

    pub fn show(&self, progress: &Progress) {
        let message = if progress.waiting_for_workers { "waiting for a worker to join" } else { &progress.step };
        // A log has no bar, and should still say why nothing happens.
        if progress.waiting_for_workers && self.0.is_hidden() && self.0.message() != message {
            crate::show::note(message);
        }
        self.0.set_message(message.to_owned());
        self.0.set_length(progress.shards_total);
        self.0.set_position(progress.shards_done);
        if progress.shards_done == 0 {
            self.0.reset_eta();
        }
        let left = self.0.eta();
        self.0.set_prefix(if left < Duration::from_secs(2) {
            String::new()
        } else {
            format!(", about {:#} left", HumanDuration(left))
        });
    }
}
