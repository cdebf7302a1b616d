//! `unskew_core._native`. The package `unskew` turns what users have into the plain arguments that these take.

mod arguments;
mod arrays;
mod errors;
mod jobs;
mod watch;

use pyo3::prelude::*;

// The allocator is the system's. mimalloc 3.3, which the command has, crashes once the thread that loaded it has ended.

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(arrays::fit, module)?)?;
    module.add_function(wrap_pyfunction!(arrays::measure, module)?)?;
    module.add_function(wrap_pyfunction!(arrays::apply, module)?)?;
    module.add_function(wrap_pyfunction!(jobs::run, module)?)?;
    module.add_function(wrap_pyfunction!(jobs::page, module)?)?;
    module.add_function(wrap_pyfunction!(jobs::main, module)?)?;
    let settings = unskew_core::Method::all().into_iter().flat_map(|method| method.settings());
    module.add("SETTINGS", settings.map(|setting| setting.name).collect::<Vec<_>>())?;
    module.add("METHODS", unskew_pipeline::method_names().collect::<Vec<_>>())
}
